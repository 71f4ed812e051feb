"""The GRU and its attentional forms, as one recurrence over packed runs.

    r, u = sigmoid(x_r + h U_r), sigmoid(x_u + h U_u)
    c    = tanh(x_c + r * (h U_c))
    h'   = (1 - a u) h + a u c

With a = 1 this is a GRU; with attention for a, the AUGRU; with u = 1 besides, the AGRU.

    T packed places    H state size    x the inputs' projections    m = h U_c
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.models.batch import Index
from recsys_core.models.gathering import collect
from recsys_core.models.layers import linear

_OPEN = 50.0
"""A sigmoid of this is 1, in any precision."""
_BLOCK = 4096
"""Steps are taken in blocks of about this many places, whose work stays in a processor's cache."""


class Gru(nn.Module):
    def __init__(self, size: int, update_gate: bool = True) -> None:
        super().__init__()
        self.size = size
        self.gates = nn.Linear(size, (1 + update_gate) * size)
        self.proposal = nn.Linear(size, size)
        self.state_gates = nn.Linear(size, (1 + update_gate) * size, bias=False)
        self.state_proposal = nn.Linear(size, size, bias=False)

    def forward(
        self, inputs: Tensor, order: Index, sizes: list[int], attention: Tensor | None = None
    ) -> Tensor:
        """[T, H] states. Each input is projected once, however often `order` takes it."""
        gates, proposal = (linear(inputs, x.weight, x.bias) for x in (self.gates, self.proposal))
        weight = self.state_gates.weight
        if len(weight) == self.size:
            gates = F.pad(gates, (0, self.size), value=_OPEN)
            weight = F.pad(weight, (0, 0, 0, self.size))
        a = inputs.new_ones(sum(sizes)) if attention is None else attention
        keep = torch.is_grad_enabled()
        return _Recurrence.apply(
            gates, proposal, a, weight, self.state_proposal.weight, order, sizes, keep
        )


@dataclass(frozen=True)
class _Block:
    """Some consecutive steps, and what the way back needs of them."""

    places: slice
    sizes: list[int]
    before: list[Tensor]
    ru: Tensor
    m: Tensor
    c: Tensor


def _blocks(sizes: list[int]) -> Iterator[tuple[slice, list[int]]]:
    start, steps = 0, []
    for number, size in enumerate(sizes, start=1):
        steps.append(size)
        if (places := sum(steps)) >= _BLOCK or number == len(sizes):
            yield slice(start, start + places), steps
            start, steps = start + places, []


def _by_step(sizes: list[int], *columns: Tensor) -> list[tuple[Tensor, ...]]:
    return list(zip(*(column.split_with_sizes(sizes) for column in columns), strict=True))


class _Recurrence(torch.autograd.Function):
    """Autograd would record a dozen small operations a step. By hand, going back takes three."""

    @staticmethod
    def forward(
        ctx: Any,
        x_ru: Tensor,
        x_c: Tensor,
        a: Tensor,
        u_ru: Tensor,
        u_c: Tensor,
        order: Index,
        all_sizes: list[int],
        keep: bool,
    ) -> Tensor:
        size, blocks = x_c.shape[1], []
        to_ru, to_m = u_ru.T.contiguous(), u_c.T.contiguous()
        minus_one = x_c.new_full((), -1)
        states, h = x_c.new_empty(len(a), size), x_c.new_zeros(all_sizes[0], size)
        written = states.detach()  # views of an output must not be kept, or it is never freed
        for places, sizes in _blocks(all_sizes):
            ru, c = (x.index_select(0, order.real[places]) for x in (x_ru, x_c))
            c.mul_(2)  # tanh(x) = 2 sigmoid(2x) - 1, which some processors compute far faster
            m, before = torch.empty_like(c), []
            columns = ru, ru[:, :size], ru[:, size:], m, c, a[places, None], written[places]
            for n, step in zip(sizes, _by_step(sizes, *columns), strict=True):
                ru_t, r_t, u_t, m_t, c_t, a_t, after = step
                before.append(h := h[:n])
                ru_t.addmm_(h, to_ru).sigmoid_()
                c_t.addcmul_(r_t, torch.mm(h, to_m, out=m_t), value=2).sigmoid_()
                torch.add(minus_one, c_t, alpha=2, out=c_t)
                h = torch.lerp(h, c_t, u_t * a_t, out=after)
            if keep:
                blocks.append(_Block(places, sizes, before, ru, m, c))
        ctx.save_for_backward(a, u_ru, u_c)
        ctx.blocks, ctx.order = blocks, order
        return states

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, u_ru, u_c = ctx.saved_tensors
        size, weights = len(u_c), torch.cat([u_ru, u_c])
        through_sigmoid = torch.ops.aten.sigmoid_backward.grad_input  # (g, y) -> g y (1 - y)
        d_sums, d_c = gradient.new_empty(len(a), 3, size), gradient.new_empty(len(a), size)
        d_a, d_weights = torch.empty_like(a), torch.zeros_like(weights)
        later: tuple[Tensor, ...] = ()
        for block in reversed(ctx.blocks):
            # What a unit of gradient on h' gives the sums of r, u and m, for the block at once.
            h, r, u = torch.cat(block.before), block.ru[:, :size], block.ru[:, size:]
            z, sums = u * a[block.places, None], d_sums[block.places]
            to_c, to_a = torch.ops.aten.tanh_backward(z, block.c), (block.c - h).mul_(u)
            through_sigmoid(to_c * block.m, r, grad_input=sums[:, 0])
            torch.mul((to_a * a[block.places, None]), 1 - u, out=sums[:, 1])
            torch.mul(to_c, r, out=sums[:, 2])

            d_h, flat = gradient[block.places].clone(), sums.flatten(1)
            for step in reversed(_by_step(block.sizes, d_h, 1 - z, flat, d_h[:, None], sums)):
                if later:
                    step[0][: later[0].shape[0]].addcmul_(*later[:2]).addmm_(later[2], weights)
                step[4].mul_(step[3])
                later = step
            d_weights.addmm_(flat.T, h)
            torch.mul(to_c, d_h, out=d_c[block.places])
            torch.sum(to_a.mul_(d_h), dim=1, out=d_a[block.places])

        d_x, d_x_c = collect(d_sums.flatten(1), ctx.order), collect(d_c, ctx.order)
        return d_x[:, : 2 * size], d_x_c, d_a, *d_weights.split([2 * size, size]), None, None, None
