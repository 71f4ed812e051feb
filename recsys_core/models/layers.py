"""Activations and the multi-layer perceptron.

Inputs may end in spare rows that only round their size up; `real` says how many rows count.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, zip_longest

import torch
from torch import Tensor, nn

from recsys_core.models.products import linear
from recsys_core.recipe.modelling import Activation

Product = Callable[..., Tensor]
"""A layer's product, put off until it is known whether a `relu` can share its pass."""


class Sigmoid(nn.Module):
    def forward(self, x: Tensor, real: int) -> Tensor:
        return x.sigmoid_()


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


def _activation(kind: Activation, size: int) -> nn.Module:
    return Dice(size) if kind == "dice" else PRelu(size) if kind == "prelu" else Sigmoid()


class Mlp(nn.Module):
    """A perceptron, given its first product: from [rows, sizes[0]] to one number a row."""

    def __init__(self, sizes: Sequence[int], kind: Activation, bias: bool = True) -> None:
        super().__init__()
        self.activations = nn.ModuleList(_activation(kind, n) for n in sizes if kind != "relu")
        hidden = [nn.Linear(before, after) for before, after in pairwise(sizes)]
        self.layers = nn.ModuleList([*hidden, nn.Linear(sizes[-1], 1, bias=bias)])

    def forward(self, product: Product, real: int) -> Tensor:
        for function, layer in zip_longest(self.activations, self.layers):
            x = function(product(), real) if function else product(relu=True)
            product = partial(linear, x, layer.weight, layer.bias)  # type: ignore[arg-type]
        return product()[:real, 0]
