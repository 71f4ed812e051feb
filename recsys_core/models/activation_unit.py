"""DIN's perceptron over [q, k, q - k, q * k, signals].

Its first layer equals Aq + Bk + C(q * k), and only the last of those is work per pair.

N rows    E events    P pairs    D vector size    q candidates [N, D]    k keys [E, D]
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.models.batch import History, Pairs, rounded_up
from recsys_core.models.gathering import pair_products, pair_sums
from recsys_core.models.layers import Mlp, linear, plus_linear, rounded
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
        pairs, k_low = history.pairs, k.to(dtype)
        bk = linear(k_low, of_k - of_difference, self.first.bias)
        first = _FirstLayer(q.to(dtype), k_low, of_q + of_difference, bk, c, pairs)
        size = _BLOCK if q.is_cpu and not self.training else pairs.count
        scores = []
        for places, x in first.on_grid(size) if pairs.complete else first.on_pairs(size):
            real = places.stop - places.start
            if len(signals := history.pair_signals[:, places]):
                signals = F.pad(signals.to(dtype), (0, len(x) - real))
                x.addmm_(signals.T, of_signals.to(dtype).T)
            scores.append(self.rest(x, real))
        return torch.cat(scores).to(q.dtype)


@dataclass(frozen=True)
class _FirstLayer:
    """Yields blocks of about `size` pairs: their places, and their sums followed by spare rows."""

    q: Tensor
    k: Tensor
    a: Tensor
    bk: Tensor
    c: Tensor
    pairs: Pairs

    def on_pairs(self, size: int) -> Iterator[tuple[slice, Tensor]]:
        aq_and_bk = torch.cat([linear(self.q, self.a), self.bk])
        for start, stop in _blocks(self.pairs.count, size):
            rows, events = (end.part(start, stop) for end in (self.pairs.row, self.pairs.event))
            products = pair_products(self.q, self.k, rows, events)
            x = plus_linear(pair_sums(aq_and_bk, rows, events), products, self.c)
            yield slice(start, stop), x

    def on_grid(self, size: int) -> Iterator[tuple[slice, Tensor]]:
        """Where every row sees every event, each event is a linear layer over all the rows."""
        # Built by columns, as `linear` would otherwise rearrange them.
        a, k, c = (matrix.T.contiguous() for matrix in (self.a, self.k, self.c))
        layers, events = torch.addcmul(a[:, None], k[:, :, None], c[:, None]).flatten(1).T, len(k.T)
        for start, stop in _blocks(len(self.q), rounded_up(-(-size // events))):
            x = linear(rounded(self.q[start:stop]), layers, self.bk.flatten())
            yield slice(start * events, stop * events), x.view(-1, len(self.c))


def _blocks(count: int, size: int) -> Iterator[tuple[int, int]]:
    """The last one also takes what is left over."""
    return pairwise([0, *range(size, count - size + 1, size), count])
