"""The whole model: embeddings, one interest per behaviour sequence, and the tower.

N rows    E events    D the size of an item's vector, its features included
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from recsys_core.models.batch import Batch, History
from recsys_core.models.embeddings import Embedder, Outcomes
from recsys_core.models.inputs import Inputs
from recsys_core.models.interests import Dien, Din, Interest, Pooling
from recsys_core.models.layers import Mlp
from recsys_core.models.products import linear, rounded
from recsys_core.recipe.modelling import Model


@dataclass(frozen=True)
class Output:
    logits: Tensor
    """[N]"""
    auxiliary_loss: Tensor | float
    """Already weighted by alpha."""
    attention: tuple[Tensor, ...]
    """For each sequence, the weight of every pair."""
    candidates: Tensor
    """[N, D]"""
    pasts: tuple[Tensor, ...]
    """For each sequence, [E, D]: its events' item vectors."""


class Behaviour(nn.Module):
    """One sequence's way from past events to an interest."""

    def __init__(self, inputs: Inputs, size: int, options: Model) -> None:
        super().__init__()
        separate = options.history_tables == "separate"
        self.items = Embedder(inputs.item_fields, options) if separate else None
        self.outcomes = Outcomes(inputs.outcomes, size) if inputs.outcomes else None
        kind = Dien if options.kind == "dien" else Din
        pooling = options.kind == "pooling"
        self.interest = Pooling() if pooling else kind(size, inputs.pair_signals, options)

    def forward(self, q: Tensor, items: Tensor, history: History, dtype: torch.dtype) -> Interest:
        if not history.pairs.count:
            return Interest(torch.zeros_like(q), q.new_zeros(0))
        keys = self.outcomes(items, history.events) if self.outcomes else items
        return self.interest(q, items, keys, history, dtype)


class Network(nn.Module):
    calibration: Tensor
    """The slope and intercept that make logits honest on validation rows."""

    def __init__(self, inputs: Inputs, options: Model) -> None:
        super().__init__()
        self.options = options
        self.items = Embedder(inputs.item_fields, options)
        self.others = Embedder([field for field in inputs.fields if not field.of_item], options)
        size = self.items.size
        self.behaviours = nn.ModuleList(
            Behaviour(inputs, size, options) for _ in range(inputs.sequences)
        )
        interests = inputs.sequences * size * (1 + options.product)
        width = size + interests + self.others.size + inputs.row_signals
        self.first = nn.Linear(width, options.tower[0])
        self.tower = Mlp(options.tower, options.activation)
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    def forward(self, batch: Batch, dtype: torch.dtype | None = None) -> Output:
        """`dtype` is the precision of the large products, where it is not that of the weights."""
        q = self.items(batch.rows)
        dtype = dtype or q.dtype
        pasts, interests = [], []
        for behaviour, history in zip(self.behaviours, batch.histories, strict=True):
            pasts.append((behaviour.items or self.items)(history.events))  # type: ignore[operator]
            interests.append(behaviour(q, pasts[-1], history, dtype))
        parts = [q, *(interest.vectors for interest in interests)]
        if self.options.product:
            parts += [interest.vectors * q for interest in interests]
        x = torch.cat([*parts, *self.others.parts(batch.rows), batch.rows["signals"]], dim=1)
        first = partial(linear, rounded(x.to(dtype)), self.first.weight, self.first.bias)
        logits = self.tower(first, len(q)).to(q.dtype)
        auxiliary = self.options.alpha * sum(interest.auxiliary_loss for interest in interests)
        attention = tuple(interest.weights for interest in interests)
        return Output(logits, auxiliary, attention, q, tuple(pasts))
