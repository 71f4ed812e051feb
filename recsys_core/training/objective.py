"""What training minimises. The losses of a batch's shares add up to that of the batch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recsys_core.batching import Batcher
from recsys_core.data.dataset import Dataset
from recsys_core.models.batch import Batch, moved
from recsys_core.models.contrast import contrastive_loss
from recsys_core.models.network import Network, Output
from recsys_core.training.hiding import Hiding
from recsys_core.training.team import Share


@dataclass(frozen=True)
class Objective:
    dataset: Dataset
    batcher: Batcher
    dtype: torch.dtype
    freshness: float
    hiding: Hiding | None
    """None for a process on its own."""

    def backward(self, network: Network, share: Share, random: np.random.Generator) -> Tensor:
        """Leave a share's gradients on the network, and return its part of the labels' loss."""
        device = self.batcher.device
        whole = self.hiding.whole(share.whole) if self.hiding else None  # idle workers draw too
        if not len(share.own):
            return torch.zeros((), device=device)
        batch = self.batcher(share.own, random)
        if self.hiding and whole:
            self.hiding.apply(whole, share, batch)
        output = network(batch, self.dtype)
        labels = moved(share.own.rows.values["label"].astype(np.float32), device)
        loss = F.binary_cross_entropy_with_logits(output.logits, labels, self._weights(share))
        fraction = share.own.samples / share.whole.samples
        total = (loss + output.auxiliary_loss) * fraction
        if self.dataset.sampled and network.options.contrastive:
            total = sum(self._contrasts(network, share, whole, batch, output), total)
        total.backward()
        return loss.detach() * fraction

    def _weights(self, share: Share) -> Tensor | None:
        """Newer rows count for more, because the rows to be scored are newer still."""
        overview, times = self.dataset.overview, share.whole.rows.values["time"]
        first, last = overview.splits["train"].first_time, overview.splits["train"].last_time
        if overview.split_by != "time" or first is None or last is None:
            return None
        weights = ((times - first) / max(1, last - first) + 0.05) ** self.freshness
        return moved((weights / weights.mean()).astype(np.float32)[share.rows], self.batcher.device)

    def _contrasts(
        self, network: Network, share: Share, whole: Batch | None, batch: Batch, output: Output
    ) -> Iterator[Tensor]:
        labels, weight = share.own.rows.values["label"], network.options.contrastive
        for number, (items, history) in enumerate(zip(output.pasts, batch.histories, strict=True)):
            rivals, fraction = _rivals(network, share, whole, number) if whole else (None, 1)
            loss = contrastive_loss(output.candidates, items, history.pairs, labels, rivals)
            yield weight * fraction * loss


def _rivals(network: Network, share: Share, whole: Batch, sequence: int) -> tuple[Tensor, float]:
    """The other shares' positives, embedded here, and this share's fraction of all of them."""
    pairs = whole.histories[sequence].pairs
    chosen = (share.whole.rows.values["label"] == 1) & (pairs.lengths > 0)
    fraction = chosen[share.rows].sum() / max(1, chosen.sum())
    chosen[share.rows] = False
    places = pairs.tensor(np.flatnonzero(chosen))
    return network.items({name: cells[places] for name, cells in whole.rows.items()}), fraction
