"""How much each past event matters to a candidate, on real pairs only.

N rows    E events    P pairs    D vector size    q candidates [N, D]    k keys [E, D]
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.models.batch import History, Pairs
from recsys_core.models.gathering import pair_dots, pair_sums, spread
from recsys_core.models.layers import Mlp, linear, plus_linear, rounded
from recsys_core.recipe.modelling import Model


class ActivationUnit(nn.Module):
    """DIN's perceptron over [q, k, q - k, q * k, signals]."""

    def __init__(self, size: int, signals: int, options: Model) -> None:
        super().__init__()
        self.widths = [size, size, size, size, signals]
        self.first = nn.Linear(sum(self.widths), options.attention_layers[0])
        # Softmax ignores a bias, which would then never be trained.
        self.rest = Mlp(options.attention_layers, options.attention_activation, not options.softmax)

    def forward(self, q: Tensor, k: Tensor, history: History, dtype: torch.dtype) -> Tensor:
        # The first layer equals Aq + Bk + C(q * k), and only its last term is work per pair.
        of_q, of_k, of_difference, c, of_signals = self.first.weight.split(self.widths, 1)
        a, b, pairs = of_q + of_difference, of_k - of_difference, history.pairs
        q_low, k_low = q.to(dtype), k.to(dtype)
        by_event = linear(k_low, b, self.first.bias)
        if pairs.complete:  # each event is then a linear layer over all the rows
            # Built by columns, as `linear` would otherwise rearrange it.
            a_t, k_t, c_t = (matrix.T.contiguous() for matrix in (a, k, c))
            layers = torch.addcmul(a_t[:, None], k_t[:, :, None], c_t[:, None]).flatten(1).T
            x = linear(rounded(q_low), layers, by_event.flatten()).view(-1, len(c))
        else:
            products = spread(q_low, pairs.row, padded=True) * spread(
                k_low, pairs.event, padded=True
            )
            x = plus_linear(pair_sums(linear(q_low, a), by_event, pairs), products, c)
        if len(signals := history.pair_signals):
            signals = F.pad(signals.to(dtype), (0, len(x) - pairs.count))
            x.addmm_(signals.T, of_signals.to(dtype).T)
        return self.rest(x, pairs.count).to(q.dtype)


class Bilinear(nn.Module):
    """DIEN's k W q, plus a weighted sum of the signals."""

    def __init__(self, size: int, signals: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.eye(size))
        self.of_signals = nn.Parameter(torch.zeros(signals)) if signals else None

    def forward(self, q: Tensor, k: Tensor, history: History, dtype: torch.dtype) -> Tensor:
        scores = pair_dots(F.linear(q, self.weight), k, history.pairs)
        return (
            scores if self.of_signals is None else scores + self.of_signals @ history.pair_signals
        )


class Attention(nn.Module):
    def __init__(self, size: int, signals: int, options: Model) -> None:
        super().__init__()
        self.softmax = options.softmax
        kind = options.attention or ("bilinear" if options.kind == "dien" else "mlp")
        mlp = kind == "mlp"
        self.score = ActivationUnit(size, signals, options) if mlp else Bilinear(size, signals)

    def forward(self, q: Tensor, k: Tensor, history: History, dtype: torch.dtype) -> Tensor:
        """[P] weights."""
        scores = self.score(q, k, history, dtype)
        return softmax(scores, history.pairs) if self.softmax else scores


def softmax(scores: Tensor, pairs: Pairs) -> Tensor:
    """Over each row's own pairs."""
    rows, longest = len(pairs.lengths), int(pairs.lengths.max())
    if pairs.count == rows * longest:
        return scores.view(rows, longest).softmax(dim=1).flatten()
    cells = pairs.tensor(pairs.row.sources * longest + pairs.steps)
    grid = scores.new_full((rows * longest,), torch.finfo(scores.dtype).min)
    weights = grid.scatter(0, cells, scores).view(rows, longest).softmax(dim=1)
    return weights.flatten().gather(0, cells)
