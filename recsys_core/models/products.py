"""A dense layer's matrix product, with the sum and the ReLU that may follow it.

On a CPU, large ones go to oneDNN, which does all three in one pass and, on AMD processors,
multiplies float32 twice as fast as the default. Weights follow their input's precision.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from recsys_core.models.batch import ROUND, rounded_up

_MANY_PRODUCTS, _MANY_IN_TRAINING = 1 << 22, 1 << 26
"""How many multiplications repay the call."""


def rounded(x: Tensor) -> Tensor:
    """With spare rows of zeros, up to a round count."""
    spare = rounded_up(len(x)) - len(x)
    return F.pad(x, (0, 0, 0, spare)) if spare else x


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    by_hand, direct = _trains_by_hand(x, weight), _suits_onednn(x, weight)
    # Torch itself hands bfloat16 to oneDNN.
    if len(x) % ROUND and (by_hand or direct or x.dtype == torch.bfloat16):
        return linear(rounded(x), weight, bias, relu)[: len(x)]
    weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
    if by_hand:
        return _Layer.apply(None, x, weight, bias, relu)
    if direct:
        by_columns = weight.T.contiguous().T  # the layout that it reads without rearranging it
        then = "relu" if relu else "none"
        return torch.ops.mkldnn._linear_pointwise(x, by_columns, bias, then, [], "")
    y = F.linear(x, weight, bias)
    return y.relu_() if relu else y


def add_linear(total: Tensor, x: Tensor, weight: Tensor, relu: bool = False) -> Tensor:
    """Adds to `total` in place. The rows must be a round count."""
    weight = weight.to(x.dtype)
    if _trains_by_hand(x, weight):
        return _Layer.apply(total, x, weight, None, relu)
    if not _suits_onednn(x, weight):
        total.addmm_(x, weight.T)
        return total.relu_() if relu else total
    # Only its convolution can both add and rectify, so the rows pass for an image's pixels.
    images = (matrix.view(1, len(x), 1, -1).permute(0, 3, 1, 2) for matrix in (total, x))
    kernel, plain = weight.contiguous()[:, :, None, None], ([0, 0], [1, 1], [1, 1], 1)
    torch.ops.mkldnn._convolution_pointwise_.binary(
        *images, kernel, None, *plain, "add", None, "relu" if relu else None, [], ""
    )
    return total


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    """Its kernels have no gradient."""
    if torch.is_grad_enabled() or len(x) * weight.numel() < _MANY_PRODUCTS:
        return False
    if not (x.is_cpu and torch.backends.mkldnn.is_available()):
        return False
    native = x.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return native or x.dtype == torch.float32


def _trains_by_hand(x: Tensor, weight: Tensor) -> bool:
    return torch.is_grad_enabled() and x.is_cpu and len(x) * weight.numel() >= _MANY_IN_TRAINING


class _Layer(torch.autograd.Function):
    """The gradient that lets training use those kernels too."""

    @staticmethod
    def forward(
        ctx: Any, total: Tensor | None, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool
    ) -> Tensor:
        if total is None:
            y = linear(x, weight, bias, relu)
        else:
            ctx.mark_dirty(y := add_linear(total, x, weight, relu))
        ctx.save_for_backward(x, weight, y if relu else None)
        return y

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, y = ctx.saved_tensors
        has_total, _, _, has_bias, _ = ctx.needs_input_grad
        g = g if y is None else torch.ops.aten.threshold_backward(g, y, 0)
        # Threads share two halves better than one long, thin product.
        of_weight = (g.unflatten(0, (2, -1)).mT @ x.unflatten(0, (2, -1))).sum(dim=0)
        of_bias = g.sum(dim=0) if has_bias else None
        return g if has_total else None, linear(g, weight.T), of_weight, of_bias, None
