"""A dense layer's matrix product, with the sum and the ReLU that may follow it.

Scoring's large ones go to oneDNN, which does all three in one pass and, on AMD processors,
multiplies twice as fast as the default. It has no gradient. Weights follow their input's precision.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from recsys_core.models.batch import ROUND, rounded_up

_MANY_PRODUCTS = 1 << 22


def rounded(x: Tensor) -> Tensor:
    """With spare rows of zeros, up to a round count."""
    spare = rounded_up(len(x)) - len(x)
    return F.pad(x, (0, 0, 0, spare)) if spare else x


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    direct = _suits_onednn(x, weight)
    if len(x) % ROUND and (direct or x.dtype == torch.bfloat16):  # which oneDNN multiplies too
        return linear(rounded(x), weight, bias, relu)[: len(x)]
    if direct:
        by_columns = weight.T.contiguous().T  # the layout that it reads without rearranging it
        then = "relu" if relu else "none"
        return torch.ops.mkldnn._linear_pointwise(x, by_columns, bias, then, [], "")
    y = F.linear(x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))
    return y.relu_() if relu else y


def add_linear(total: Tensor, x: Tensor, weight: Tensor, relu: bool = False) -> Tensor:
    """Adds to `total` in place. The rows must be a round count."""
    if not _suits_onednn(x, weight):
        total.addmm_(x, weight.to(x.dtype).T)
        return total.relu_() if relu else total
    # Only its convolution can both add and rectify, so the rows pass for an image's pixels.
    images = (matrix.view(1, len(x), 1, -1).permute(0, 3, 1, 2) for matrix in (total, x))
    kernel, plain = weight.contiguous()[:, :, None, None], ([0, 0], [1, 1], [1, 1], 1)
    torch.ops.mkldnn._convolution_pointwise_.binary(
        *images, kernel, None, *plain, "add", None, "relu" if relu else None, [], ""
    )
    return total


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_grad_enabled()
    large = len(x) * weight.numel() >= _MANY_PRODUCTS
    return plain and large and torch.backends.mkldnn.is_available()
