"""From codes and numbers to one vector per row or event."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.data.codecs import PADDING, UNKNOWN
from recsys_core.models.batch import Tensors
from recsys_core.models.inputs import Field
from recsys_core.recipe.modelling import Model

SPARSE_FROM = 1 << 21
"""A table with this many weights updates only the rows that a batch touches."""


def with_some_unknown(codes: Tensor, share: float) -> Tensor:
    """Id dropout. Padding stays padding."""
    hidden = torch.rand(codes.shape, device=codes.device) < share
    return torch.where(hidden, codes.clamp(max=UNKNOWN), codes)


class Table(nn.Module):
    """One feature's vectors. A multi-valued cell is the mean of its ids' vectors."""

    touched: Tensor
    """[codes, 1] which rows of a dense table training has read since the last update."""

    def __init__(self, field: Field, options: Model) -> None:
        super().__init__()
        default = options.embedding_size if field.slot == "item" else options.feature_size
        self.size = options.embedding_sizes.get(field.name, default)
        self.slot = field.slot
        self.weight = nn.Parameter(torch.randn(field.codes, self.size) * 0.02)
        self.sparse = self.weight.numel() >= SPARSE_FROM
        self.dropout = options.id_dropout
        self.max_norm = options.max_norm if field.of_item else None
        self.register_buffer("touched", torch.zeros(field.codes, 1), persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        if self.training and self.dropout:
            codes = with_some_unknown(codes, self.dropout)
        if self.training and not self.sparse:
            self.touched.index_fill_(0, codes.flatten(), 1)
        if codes.ndim == 1:
            return self._lookup(codes)
        shares = (codes != PADDING).to(self.weight.dtype)
        shares /= shares.sum(dim=1, keepdim=True).clamp(min=1)
        if not self.sparse and len(self.weight) <= 16 * codes.shape[1]:  # quicker multiplied whole
            counts = shares.new_zeros(len(codes), len(self.weight)).scatter_add_(1, codes, shares)
            return counts @ self._capped(self.weight)
        vectors = self._lookup(codes.flatten()).view(*codes.shape, self.size)
        return (vectors * shares[:, :, None]).sum(dim=1)

    def _lookup(self, codes: Tensor) -> Tensor:
        if self.sparse:
            return self._capped(F.embedding(codes, self.weight, sparse=True))
        return self._capped(self.weight.index_select(0, codes))  # its backward pass is the faster

    def _capped(self, vectors: Tensor) -> Tensor:
        if self.max_norm is None:
            return vectors
        return vectors * (
            self.max_norm / vectors.norm(dim=1, keepdim=True).clamp(min=self.max_norm)
        )


class Embedder(nn.Module):
    """Some fields side by side: each id's vector, and dense numbers as they are."""

    def __init__(self, fields: Sequence[Field], options: Model) -> None:
        super().__init__()
        self.fields = fields
        tables = {field.slot: Table(field, options) for field in fields if field.codes}
        self.tables = nn.ModuleDict(tables)
        self.size = sum(tables[f.slot].size if f.codes else f.numbers for f in fields)

    def parts(self, columns: Tensors) -> list[Tensor]:
        return [
            self.tables[field.slot](columns[field.slot]) if field.codes else columns[field.slot]
            for field in self.fields
        ]

    def forward(self, columns: Tensors) -> Tensor:
        return torch.cat(self.parts(columns), dim=1)


class Outcomes(nn.Module):
    """Marks a past event's vector with what came of it: a gain, a shift and a graded shift."""

    slot = "outcome"

    def __init__(self, codes: int, size: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(codes, size))
        self.shift = nn.Parameter(torch.randn(codes, size) * 0.05)
        self.grade = nn.Parameter(torch.randn(size) * 0.05)

    def forward(self, items: Tensor, events: Tensors) -> Tensor:
        marks = F.one_hot(events["outcome"], len(self.gain)).to(items.dtype)
        shift = torch.addr(marks @ self.shift, events["value"], self.grade)
        return torch.addcmul(shift, items, marks @ self.gain)
