"""A denser lesson for item vectors, where a log shows only what users took.

One sampled negative a row teaches them slowly. Here each positive's recent history must also pick
out its own item from those of all the batch's other positives.

M positives with a history    D vector size
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recsys_core.models.batch import Pairs
from recsys_core.models.gathering import weighted_sum

_FADE = 5.0
"""An event's weight falls by a factor of e over this many later events."""
_SHARPNESS = 2.0


def contrastive_loss(
    q: Tensor, items: Tensor, pairs: Pairs, labels: np.ndarray, rivals: Tensor | None = None
) -> Tensor:
    """`q` [N, D] are the candidates, and `items` [E, D] the past events.

    `rivals` are the positives in other workers' shares of the batch.
    """
    chosen = np.flatnonzero((labels == 1) & (pairs.lengths > 0))
    if not len(chosen):
        return q.new_zeros(())
    pairs = Pairs(pairs.starts[chosen], pairs.lengths[chosen], pairs.segment_lengths, pairs.device)
    weights = np.exp(pairs.back / -_FADE)
    weights *= (_SHARPNESS / np.sqrt(np.add.reduceat(weights, pairs.offsets))).repeat(pairs.lengths)
    tastes = weighted_sum(items, pairs.tensor(weights).to(items.dtype), pairs)
    positives = q.index_select(0, pairs.tensor(chosen))
    logits = tastes @ (positives if rivals is None else torch.cat([positives, rivals])).T
    return F.cross_entropy(logits, torch.arange(len(chosen), device=q.device))
