"""Activations and the multi-layer perceptron.

Inputs may end in spare rows that only round their size up; `real` says how many rows count.
Weights follow their input's precision.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.models.batch import ROUND, rounded_up
from recsys_core.recipe.modelling import Activation

_MANY_PRODUCTS = 1 << 22


def rounded(x: Tensor) -> Tensor:
    """With spare rows of zeros, up to a round count."""
    spare = rounded_up(len(x)) - len(x)
    return F.pad(x, (0, 0, 0, spare)) if spare else x


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    direct = _suits_onednn(x, weight)
    if len(x) % ROUND and (direct or x.dtype == torch.bfloat16):  # which oneDNN multiplies too
        return linear(rounded(x), weight, bias)[: len(x)]
    if direct:
        return torch.ops.mkldnn._linear_pointwise(x, _by_columns(weight), bias, "none", [], "")
    return F.linear(x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))


def plus_linear(total: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """`total + linear(x, weight)` in one pass, which may overwrite `total`."""
    if _suits_onednn(x, weight):
        return torch.ops.mkldnn._linear_pointwise.binary(x, total, _by_columns(weight), None, "add")
    return total.addmm_(x, weight.to(x.dtype).T)


def _by_columns(weight: Tensor) -> Tensor:
    """The layout that oneDNN reads without rearranging it."""
    return weight.T.contiguous().T


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    """On AMD processors it multiplies twice as fast as the default. It has no gradient."""
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_grad_enabled()
    large = len(x) * weight.numel() >= _MANY_PRODUCTS
    return plain and large and torch.backends.mkldnn.is_available()


class Plain(nn.Module):
    def __init__(self, kind: Activation) -> None:
        super().__init__()
        self.function = torch.relu_ if kind == "relu" else torch.sigmoid_

    def forward(self, x: Tensor, real: int) -> Tensor:
        return self.function(x)


class PRelu(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.full((size,), 0.25))

    def forward(self, x: Tensor, real: int) -> Tensor:
        # F.prelu's backward pass is several times slower on a CPU.
        return torch.lerp(x.relu(), x, self.slope.to(x.dtype))


class Dice(nn.Module):
    """p = sigmoid((s - mean) / sqrt(var + 1e-8)); the output is p s + (1 - p) alpha s."""

    mean: Tensor
    var: Tensor
    momentum = 0.1

    def __init__(self, size: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.zeros(size))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("var", torch.ones(size))

    def forward(self, x: Tensor, real: int) -> Tensor:
        s = x.to(self.alpha.dtype)
        mean, var = self.mean, self.var
        if self.training and real > 1:  # one row has no spread to measure
            mean = s[:real].mean(dim=0)
            var = (s[:real] - mean).square().mean(dim=0)
            self.mean.lerp_(mean.detach(), self.momentum)
            self.var.lerp_(var.detach(), self.momentum)
        p = torch.sigmoid((s - mean) * torch.rsqrt(var + 1e-8))
        return (s * (p + (1 - p) * self.alpha)).to(x.dtype)


def activation(kind: Activation, size: int) -> nn.Module:
    return Dice(size) if kind == "dice" else PRelu(size) if kind == "prelu" else Plain(kind)


class Mlp(nn.Module):
    """All of a perceptron after its first product: from [rows, sizes[0]] to one number a row."""

    def __init__(self, sizes: Sequence[int], kind: Activation, bias: bool = True) -> None:
        super().__init__()
        self.activations = nn.ModuleList(activation(kind, size) for size in sizes)
        hidden = [nn.Linear(before, after) for before, after in pairwise(sizes)]
        self.layers = nn.ModuleList([*hidden, nn.Linear(sizes[-1], 1, bias=bias)])

    def forward(self, x: Tensor, real: int) -> Tensor:
        for function, layer in zip(self.activations, self.layers, strict=True):
            x = linear(function(x, real), layer.weight, layer.bias)  # type: ignore[arg-type]
        return x[:real, 0]
