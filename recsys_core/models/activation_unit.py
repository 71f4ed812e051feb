"""DIN's perceptron over [q, k, q - k, q * k, signals].

Its first layer equals Aq + Bk + C(q * k), and only the last of those is work per pair.

N rows    E events    P pairs    D vector size    q candidates [N, D]    k keys [E, D]
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.models.batch import History, Pairs, rounded_up
from recsys_core.models.gathering import pair_products, pair_sums
from recsys_core.models.layers import Mlp, Product
from recsys_core.models.products import add_linear, linear, rounded
from recsys_core.recipe.modelling import Model

_BLOCK = 1 << 14
"""Scoring takes about this many pairs at a time, whose work stays in a processor's cache."""


class ActivationUnit(nn.Module):
    def __init__(self, size: int, signals: int, options: Model) -> None:
        super().__init__()
        self.widths = [size, size, size, size, signals]
        self.first = nn.Linear(sum(self.widths), options.attention_layers[0])
        # Softmax ignores a bias, which would then never be trained.
        self.rest = Mlp(options.attention_layers, options.attention_activation, not options.softmax)

    def forward(self, q: Tensor, k: Tensor, history: History, dtype: torch.dtype) -> Tensor:
        of_q, of_k, of_difference, c, of_signals = self.first.weight.split(self.widths, 1)
        pairs, q_low, k_low = history.pairs, q.to(dtype), k.to(dtype)
        bk = linear(k_low, of_k - of_difference, self.first.bias)
        first = _FirstLayer(q_low, k_low, of_q + of_difference, bk, c)
        size = _BLOCK if q.is_cpu and not self.training else pairs.count
        blocks = first.on_grid(size) if pairs.complete else first.on_pairs(pairs, size)
        scores = []
        for product, start, stop in blocks:
            if len(signals := history.pair_signals[:, start:stop]):
                product = partial(_with_signals, product, signals.to(dtype), of_signals.to(dtype))
            scores.append(self.rest(product, stop - start))
        return torch.cat(scores).to(q.dtype)


@dataclass(frozen=True)
class _FirstLayer:
    """Yields the product for each block of about `size` pairs, and where that starts and stops."""

    q: Tensor
    k: Tensor
    a: Tensor
    bk: Tensor
    c: Tensor

    def on_pairs(self, pairs: Pairs, size: int) -> Iterator[tuple[Product, int, int]]:
        aq_and_bk = torch.cat([linear(self.q, self.a), self.bk])
        for start, stop in _blocks(pairs.count, size):
            rows, events = pairs.row.part(start, stop), pairs.event.part(start, stop)
            products = pair_products(self.q, self.k, rows, events)
            sums = pair_sums(aq_and_bk, rows, events)
            yield partial(add_linear, sums, products, self.c), start, stop

    def on_grid(self, size: int) -> Iterator[tuple[Product, int, int]]:
        """Where every row sees every event, each event is a linear layer over all the rows."""
        # Built by columns, as `linear` would otherwise rearrange them.
        a, k, c = (matrix.T.contiguous() for matrix in (self.a, self.k, self.c))
        layers = torch.addcmul(a[:, None], k[:, :, None], c[:, None]).flatten(1).T
        events = len(self.k)

        def product(q: Tensor, relu: bool = False) -> Tensor:
            return linear(rounded(q), layers, self.bk.flatten(), relu).view(-1, len(self.c))

        for start, stop in _blocks(len(self.q), rounded_up(-(-size // events))):
            yield partial(product, self.q[start:stop]), start * events, stop * events


def _with_signals(product: Product, signals: Tensor, weight: Tensor, relu: bool = False) -> Tensor:
    x = product()
    x.addmm_(F.pad(signals, (0, len(x) - signals.shape[1])).T, weight.T)
    return x.relu_() if relu else x


def _blocks(count: int, size: int) -> Iterator[tuple[int, int]]:
    """The last one also takes what is left over."""
    return pairwise([0, *range(size, count - size + 1, size), count])
