"""Moving vectors between rows or events and their pairs.

`embedding_bag` sums scattered vectors several times as fast as `index_add`, which is what autograd
would use on the way back. It needs the index turned inside out, and that is done once a batch.

N rows    E events    P pairs    D vector size
"""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recsys_core.models.batch import Index, Pairs

with warnings.catch_warnings(action="ignore"):
    torch.eye(1).to_sparse_csr()  # the first one warns that they are in beta


def spread(values: Tensor, index: Index) -> Tensor:
    """[P, D]: each pair's own vector."""
    return _Spread.apply(values, index)


def pair_sums(table: Tensor, rows: Index, events: Index) -> Tensor:
    """[P, D]: each pair's sum of its row's vector and its event's, which `table` holds in turn.

    Spare pairs follow, which pass no gradient back.
    """
    return _PairSums.apply(table, rows, events)


def pair_products(of_rows: Tensor, of_events: Tensor, rows: Index, events: Index) -> Tensor:
    """Likewise, their product."""
    return _PairProducts.apply(of_rows, of_events, rows, events, torch.is_grad_enabled())


def collect(values: Tensor, index: Index) -> Tensor:
    """The way back from `spread`: for each source, the sum of its places' vectors."""
    order, offsets = index.inverse
    return F.embedding_bag(order, values.contiguous(), offsets, mode="sum")


def weighted_sum(values: Tensor, weights: Tensor, pairs: Pairs) -> Tensor:
    """[N, D]: for each row, the sum over its pairs of weights [P] times values [E, D]."""
    if pairs.complete:
        return weights.view(-1, len(values)) @ values
    return _WeightedSum.apply(values, weights, pairs)


def pair_dots(of_rows: Tensor, of_events: Tensor, pairs: Pairs) -> Tensor:
    """[P]: each pair's dot product of its row's vector and its event's."""
    if pairs.complete:
        return (of_rows @ of_events.T).flatten()
    return _PairDots.apply(of_rows, of_events, pairs)


def _sum_to_rows(of_events: Tensor, weights: Tensor, pairs: Pairs) -> Tensor:
    offsets = pairs.tensor(pairs.offsets)
    return F.embedding_bag(
        pairs.event.real, of_events, offsets, mode="sum", per_sample_weights=weights.contiguous()
    )


def _sum_to_events(of_rows: Tensor, weights: Tensor, pairs: Pairs) -> Tensor:
    order, offsets = pairs.event.inverse
    rows, weights = pairs.row.real.index_select(0, order), weights.index_select(0, order)
    return F.embedding_bag(rows, of_rows, offsets, mode="sum", per_sample_weights=weights)


def _dots(of_rows: Tensor, of_events: Tensor, pairs: Pairs) -> Tensor:
    wanted = torch.sparse_csr_tensor(
        pairs.tensor(np.append(pairs.offsets, pairs.count)),
        pairs.event.real,
        of_rows.new_zeros(pairs.count),
        (len(of_rows), len(of_events)),
        check_invariants=False,
    )
    return torch.sparse.sampled_addmm(wanted, of_rows, of_events.T, beta=0).values()


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, index: Index) -> Tensor:
        ctx.index = index
        return values.index_select(0, index.real)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return collect(gradient, ctx.index), None


class _PairSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Index, events: Index) -> Tensor:
        ctx.ends = rows, events
        both = torch.stack([rows.padded, events.padded + rows.size], dim=1)
        return F.embedding_bag(both, table.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return torch.cat([collect(gradient, end) for end in ctx.ends]), None, None


class _PairProducts(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, of_rows: Tensor, of_events: Tensor, rows: Index, events: Index, keep: bool
    ) -> Tensor:
        q, k = of_rows.index_select(0, rows.padded), of_events.index_select(0, events.padded)
        ctx.save_for_backward(q, k)
        ctx.ends = rows, events
        return q * k if keep else q.mul_(k)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (q, k), (rows, events) = ctx.saved_tensors, ctx.ends
        return collect(gradient * k, rows), collect(gradient * q, events), None, None, None


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor, pairs: Pairs) -> Tensor:
        ctx.save_for_backward(values, weights)
        ctx.pairs = pairs
        return _sum_to_rows(values.detach(), weights.detach(), pairs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weights), gradient = ctx.saved_tensors, gradient.contiguous()
        of_weights = _dots(gradient, values, ctx.pairs) if ctx.needs_input_grad[1] else None
        return _sum_to_events(gradient, weights, ctx.pairs), of_weights, None


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, of_rows: Tensor, of_events: Tensor, pairs: Pairs) -> Tensor:
        ctx.save_for_backward(of_rows, of_events)
        ctx.pairs = pairs
        return _dots(of_rows, of_events, pairs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (of_rows, of_events), pairs = (t.detach() for t in ctx.saved_tensors), ctx.pairs
        return (
            _sum_to_rows(of_events, gradient, pairs),
            _sum_to_events(of_rows, gradient, pairs),
            None,
        )
