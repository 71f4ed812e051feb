"""Three ways from a history to the user's interest in a candidate.

N rows    E events    P pairs    D vector size
q candidates [N, D]    items, keys [E, D]: the events' vectors without and with their outcomes
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.data.ragged import positions
from recsys_core.models.attention import Attention
from recsys_core.models.batch import History, Packing, Pairs
from recsys_core.models.gathering import spread, weighted_sum
from recsys_core.models.recurrence import Gru
from recsys_core.recipe.modelling import Model


@dataclass(frozen=True)
class Interest:
    vectors: Tensor
    """[N, D]; zero where the history is empty."""
    weights: Tensor
    """[P] the weight of each past event."""
    auxiliary_loss: Tensor | float = 0.0


class Pooling(nn.Module):
    """The papers' base model: the history's mean, whatever the candidate."""

    def forward(
        self, q: Tensor, items: Tensor, keys: Tensor, history: History, dtype: torch.dtype
    ) -> Interest:
        pairs = history.pairs
        weights = 1 / pairs.tensor(pairs.lengths.repeat(pairs.lengths)).to(keys.dtype)
        return Interest(weighted_sum(keys, weights, pairs), weights)


class Din(nn.Module):
    def __init__(self, size: int, signals: int, options: Model) -> None:
        super().__init__()
        self.attention = Attention(size, signals, options)

    def forward(
        self, q: Tensor, items: Tensor, keys: Tensor, history: History, dtype: torch.dtype
    ) -> Interest:
        weights = self.attention(q, keys, history, dtype)
        return Interest(weighted_sum(keys, weights, history.pairs), weights)


class Dien(nn.Module):
    def __init__(self, size: int, signals: int, options: Model) -> None:
        super().__init__()
        self.options = options
        self.extractor = Gru(size)
        self.attention = Attention(size, signals, options)
        self.evolution = Gru(size, update_gate=options.cell != "agru")

    def forward(
        self, q: Tensor, items: Tensor, keys: Tensor, history: History, dtype: torch.dtype
    ) -> Interest:
        # A state depends on where its history began, so only rows that begin together share it.
        events, pairs = history.pairs.apart()
        states = _once_per_segment(self.extractor, keys, events, pairs)
        weights = self.attention(q, states, replace(history, pairs=pairs), dtype)
        if self.options.cell == "gru":
            evolved = _once_per_segment(self.evolution, states, np.arange(len(states)), pairs)
            vectors = weighted_sum(evolved, weights, pairs)
        else:
            vectors = self._evolve(states, weights, pairs)
        return Interest(vectors, weights, self._auxiliary_loss(states, items, history))

    def _evolve(self, states: Tensor, weights: Tensor, pairs: Pairs) -> Tensor:
        """The last state of a recurrence over each row's own pairs."""
        rows = Packing.of(pairs.lengths)
        if self.options.cell == "aigru":
            scaled = spread(states, pairs.event) * weights[:, None]
            evolved = self.evolution(scaled, pairs.index(rows.order, pairs.count), rows.sizes)
        else:
            events = pairs.index(pairs.event.sources[rows.order], len(states))
            gates = weights.gather(0, pairs.tensor(rows.order))
            evolved = self.evolution(states, events, rows.sizes, gates)
        last = pairs.tensor(rows.packed[np.maximum(pairs.lengths.cumsum() - 1, 0)])
        return evolved.index_select(0, last) * pairs.tensor(pairs.lengths > 0)[:, None]

    def _auxiliary_loss(self, states: Tensor, items: Tensor, history: History) -> Tensor | float:
        if history.contrast is None or self.options.auxiliary == "none":
            return 0.0
        pairs, events = history.pairs, history.events
        # Where labels feed the GRU, only the state from before an event may guess its label.
        back = int(self.options.auxiliary == "next" or "outcome" in events)
        counted = positions(pairs.segment_lengths)[back:] >= back
        if not counted.any():
            return 0.0
        guesses = states[: len(states) - back]
        logits = (guesses * items[back:]).sum(dim=1)
        if self.options.auxiliary == "label":
            labels = events["label"][back:].to(logits)
            losses = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        else:
            sampled = (guesses * items.index_select(0, history.contrast[back:])).sum(dim=1)
            losses = F.softplus(-logits) + F.softplus(sampled)
        return losses @ pairs.tensor(counted / counted.sum()).to(losses.dtype)


def _once_per_segment(gru: Gru, inputs: Tensor, events: np.ndarray, pairs: Pairs) -> Tensor:
    """[E, D] states, which depend on no candidate. `events` says which input each one reads."""
    segments = Packing.of(pairs.segment_lengths)
    states = gru(inputs, pairs.index(events[segments.order], len(inputs)), segments.sizes)
    return spread(states, pairs.index(segments.packed, len(events)))
