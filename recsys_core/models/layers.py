"""Activations and the multi-layer perceptron.

Inputs may end in spare rows that only round their size up; `real` says how many rows count.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from recsys_core.models.products import linear
from recsys_core.recipe.modelling import Activation

Product = Callable[..., Tensor]
"""A layer's product, put off until it is known whether a `relu` can share its pass."""


class Relu(nn.Module):
    def forward(self, product: Product, real: int) -> Tensor:
        return product(relu=True)


class Sigmoid(nn.Module):
    def forward(self, product: Product, real: int) -> Tensor:
        return product().sigmoid_()


class PRelu(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.full((size,), 0.25))

    def forward(self, product: Product, real: int) -> Tensor:
        x = product()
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

    def forward(self, product: Product, real: int) -> Tensor:
        x = product()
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
    if kind in ("relu", "sigmoid"):
        return Relu() if kind == "relu" else Sigmoid()
    return Dice(size) if kind == "dice" else PRelu(size)


class Mlp(nn.Module):
    """A perceptron, given its first product: from [rows, sizes[0]] to one number a row."""

    def __init__(self, sizes: Sequence[int], kind: Activation, bias: bool = True) -> None:
        super().__init__()
        self.activations = nn.ModuleList(activation(kind, size) for size in sizes)
        hidden = [nn.Linear(before, after) for before, after in pairwise(sizes)]
        self.layers = nn.ModuleList([*hidden, nn.Linear(sizes[-1], 1, bias=bias)])

    def forward(self, product: Product, real: int) -> Tensor:
        for function, layer in zip(self.activations, self.layers, strict=True):
            x = function(product, real)
            product = partial(linear, x, layer.weight, layer.bias)  # type: ignore[arg-type]
        return product()[:real, 0]
