"""The GRU and its attentional forms, as one recurrence over packed runs.

    r, u = sigmoid(x_r + h U_r), sigmoid(x_u + h U_u)
    c    = tanh(x_c + r * (h U_c))
    h'   = (1 - a u) h + a u c

With a = 1 this is a GRU; with attention for a, the AUGRU; with u = 1 besides, the AGRU.

    T packed places    H state size    x the inputs' projections    m = h U_c
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from recsys_core.models.batch import Index
from recsys_core.models.gathering import collect
from recsys_core.models.products import linear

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
        """[T, H] states. `order` says which input each packed place reads."""
        weight = self._stacked(self.gates.weight, self.proposal.weight)
        bias = self._stacked(self.gates.bias, self.proposal.bias, lacking=_OPEN)
        state_weight = self._stacked(self.state_gates.weight, self.state_proposal.weight)
        keep = torch.is_grad_enabled()
        return _Recurrence.apply(inputs, weight, bias, state_weight, attention, order, sizes, keep)

    def _stacked(self, gates: Tensor, proposal: Tensor, lacking: float = 0) -> Tensor:
        """[3H, ...] for r, u and c."""
        update = [torch.full_like(gates, lacking)] if len(gates) == self.size else []
        return torch.cat([gates, *update, proposal])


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


def _projections(
    inputs: Tensor, weight: Tensor, bias: Tensor, order: Index
) -> Callable[[slice], list[Tensor]]:
    """For some places, x_r beside x_u, and 2 x_c. Inputs taken many times are projected once."""
    gates = 2 * len(bias) // 3
    layers = (weight[:gates], bias[:gates]), (2 * weight[gates:], 2 * bias[gates:])

    def project(vectors: Tensor) -> list[Tensor]:
        return [linear(vectors, *layer) for layer in layers]

    def project_taken(places: slice) -> list[Tensor]:
        taken = order.part(places.start, places.stop)
        return [x[: len(taken.sources)] for x in project(inputs.index_select(0, taken.padded))]

    if 2 * len(inputs) > len(order.sources):
        return project_taken
    tables = project(inputs)
    return lambda places: [table.index_select(0, order.real[places]) for table in tables]


class _Recurrence(torch.autograd.Function):
    """Autograd would record a dozen small operations a step. By hand, going back takes three."""

    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        state_weight: Tensor,
        a: Tensor | None,
        order: Index,
        all_sizes: list[int],
        keep: bool,
    ) -> Tensor:
        size, blocks = state_weight.shape[1], []
        projections = _projections(inputs, weight, bias, order)
        to_ru, to_m = (part.T.contiguous() for part in state_weight.split(2 * size))
        minus_one = inputs.new_full((), -1)
        states, h = inputs.new_empty(sum(all_sizes), size), inputs.new_zeros(all_sizes[0], size)
        written = states.detach()  # views of an output must not be kept, or it is never freed
        for places, sizes in _blocks(all_sizes):
            ru, c = projections(places)
            m, before = torch.empty_like(c), []
            columns = ru, ru[:, :size], ru[:, size:], m, c, written[places]
            gates = [None] * len(sizes) if a is None else a[places, None].split_with_sizes(sizes)
            for n, a_t, step in zip(sizes, gates, _by_step(sizes, *columns), strict=True):
                ru_t, r_t, u_t, m_t, c_t, after = step
                before.append(h := h[:n])
                ru_t.addmm_(h, to_ru).sigmoid_()
                # tanh(x) = 2 sigmoid(2x) - 1, which some processors compute far faster
                c_t.addcmul_(r_t, torch.mm(h, to_m, out=m_t), value=2).sigmoid_()
                torch.add(minus_one, c_t, alpha=2, out=c_t)
                h = torch.lerp(h, c_t, u_t if a_t is None else u_t * a_t, out=after)
            if keep:
                blocks.append(_Block(places, sizes, before, ru, m, c))
        ctx.save_for_backward(inputs, weight, state_weight, a)
        ctx.blocks, ctx.order = blocks, order
        return states

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, state_weight, a = ctx.saved_tensors
        count, size = gradient.shape
        through_sigmoid = torch.ops.aten.sigmoid_backward.grad_input  # (g, y) -> g y (1 - y)
        d_sums, d_c = gradient.new_empty(count, 3, size), torch.empty_like(gradient)
        d_state_weight = torch.zeros_like(state_weight)
        d_a = None if a is None else torch.empty_like(a)
        later: tuple[Tensor, ...] = ()
        for block in reversed(ctx.blocks):
            # What a unit of gradient on h' gives the sums of r, u and m, for the block at once.
            h, r, u = torch.cat(block.before), block.ru[:, :size], block.ru[:, size:]
            gates = 1 if a is None else a[block.places, None]
            z, sums = u * gates, d_sums[block.places]
            to_c, to_a = torch.ops.aten.tanh_backward(z, block.c), (block.c - h).mul_(u)
            through_sigmoid(to_c * block.m, r, grad_input=sums[:, 0])
            torch.mul(to_a * gates, 1 - u, out=sums[:, 1])
            torch.mul(to_c, r, out=sums[:, 2])

            d_h, flat = gradient[block.places].clone(), sums.flatten(1)
            for step in reversed(_by_step(block.sizes, d_h, 1 - z, flat, d_h[:, None], sums)):
                if later:
                    step[0][: later[0].shape[0]].addcmul_(*later[:2]).addmm_(later[2], state_weight)
                step[4].mul_(step[3])
                later = step
            d_state_weight.addmm_(flat.T, h)
            torch.mul(to_c, d_h, out=d_c[block.places])
            if d_a is not None:
                torch.sum(to_a.mul_(d_h), dim=1, out=d_a[block.places])

        d_x = collect(d_sums.flatten(1), ctx.order)
        d_x[:, 2 * size :] = collect(d_c, ctx.order)
        return d_x @ weight, d_x.T @ inputs, d_x.sum(dim=0), d_state_weight, d_a, None, None, None
