"""The GRU and its attentional forms, as one recurrence over packed runs.

    r, u = sigmoid(x_r + h U_r), sigmoid(x_u + h U_u)
    c    = tanh(x_c + r * (h U_c))
    h'   = (1 - a u) h + a u c

With a = 1 this is a GRU; with attention for a, the AUGRU; with u = 1 besides, the AGRU.

    T packed steps    H state size    x the inputs' projections, which come ready-made
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_OPEN = 50.0
"""A sigmoid of this is 1, in any precision."""


class Gru(nn.Module):
    def __init__(self, size: int, update_gate: bool = True) -> None:
        super().__init__()
        self.size = size
        self.gates = nn.Linear(size, (1 + update_gate) * size)
        self.proposal = nn.Linear(size, size)
        self.state_gates = nn.Linear(size, (1 + update_gate) * size, bias=False)
        self.state_proposal = nn.Linear(size, size, bias=False)

    def forward(
        self,
        inputs: Tensor,
        order: Tensor | None,
        sizes: list[int],
        attention: Tensor | None = None,
    ) -> Tensor:
        """[T, H] states. Each input is projected once, however often `order` takes it."""
        gates, proposal, weight = self.gates(inputs), self.proposal(inputs), self.state_gates.weight
        if len(weight) == self.size:
            gates = F.pad(gates, (0, self.size), value=_OPEN)
            weight = F.pad(weight, (0, 0, 0, self.size))
        if order is not None:
            gates, proposal = gates.index_select(0, order), proposal.index_select(0, order)
        a = inputs.new_ones(len(gates)) if attention is None else attention
        return _Recurrence.apply(gates, proposal, a, weight, self.state_proposal.weight, sizes)


class _Recurrence(torch.autograd.Function):
    """Autograd would record a dozen small operations a step. By hand, going back takes four."""

    @staticmethod
    def forward(  # type: ignore[no-untyped-def]
        ctx, x_ru: Tensor, x_c: Tensor, a: Tensor, u_ru: Tensor, u_c: Tensor, sizes: list[int]
    ) -> Tensor:
        size, a = x_c.shape[1], a[:, None]
        ru = torch.empty_like(x_ru)
        m, c, states = (torch.empty_like(x_c) for _ in range(3))  # m = h U_c
        to_ru, to_m = u_ru.T.contiguous(), u_c.T.contiguous()
        low, high = x_c.new_full((), -1), x_c.new_full((), 1)
        h, before = x_c.new_zeros(sizes[0], size), []
        columns = (x_ru, x_c, a, ru, ru[:, :size], ru[:, size:], m, c, states)
        for n, x_ru_t, x_c_t, a_t, ru_t, r_t, u_t, m_t, c_t, out in zip(
            sizes, *(column.split(sizes) for column in columns), strict=True
        ):
            before.append(h := h[:n])
            torch.addmm(x_ru_t, h, to_ru, out=ru_t).sigmoid_()
            torch.addcmul(x_c_t, r_t, torch.mm(h, to_m, out=m_t), out=c_t)
            # tanh(x) = 2 sigmoid(2x) - 1, which some processors compute five times as fast.
            torch.lerp(low, high, c_t.add_(c_t).sigmoid_(), out=c_t)
            h = torch.lerp(h, c_t, a_t * u_t, out=out)
        if any(ctx.needs_input_grad):
            ctx.save_for_backward(torch.cat(before), ru, m, c, a, u_ru, u_c)
            ctx.sizes = sizes
        return states

    @staticmethod
    def backward(ctx, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[no-untyped-def]
        h, ru, m, c, a, u_ru, u_c = ctx.saved_tensors
        sizes, size = ctx.sizes, c.shape[1]
        r, u = ru[:, :size], ru[:, size:]
        through_sigmoid = torch.ops.aten.sigmoid_backward  # (g, y) -> g y (1 - y)

        # What a unit of gradient on h' gives each sum, for all steps at once.
        z, move = a * u, c - h
        to_c = torch.ops.aten.tanh_backward(z, c)
        parts = [through_sigmoid(to_c * m, r), through_sigmoid(move * a, u), to_c * r]
        sums, kept = torch.stack(parts, dim=1), 1 - z  # [T, 3, H]: the sums of r, u and m

        d_h, weights = gradient.clone(), torch.cat([u_ru, u_c])
        flat = sums.view(-1, 3 * size)
        steps = list(
            zip(*(t.split(sizes) for t in (d_h, d_h[:, None], sums, flat, kept)), strict=True)
        )
        for step in reversed(range(len(sizes))):
            d_h_t, d_h_wide, sums_t, flat_t, kept_t = steps[step]
            sums_t.mul_(d_h_wide)
            if step:
                steps[step - 1][0][: sizes[step]].addcmul_(d_h_t, kept_t).addmm_(flat_t, weights)

        d_a = move.mul_(u).mul_(d_h).sum(dim=1) if ctx.needs_input_grad[2] else None
        d_ru, d_c = (flat.T @ h).split([2 * size, size])
        return flat[:, : 2 * size], to_c.mul_(d_h), d_a, d_ru, d_c, None
