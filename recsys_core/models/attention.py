"""How much each past event matters to a candidate, on real pairs only.

N rows    E events    P pairs    D vector size    q candidates [N, D]    k keys [E, D]
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.models.batch import History, Pairs
from recsys_core.models.layers import Mlp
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
        of_q, of_k, of_difference, of_product, of_signals = self.first.weight.split(self.widths, 1)
        by_row = F.linear(q, of_q + of_difference, self.first.bias)
        by_event = F.linear(k, of_k - of_difference)
        row, event = history.pairs.padded
        products = q.to(dtype).index_select(0, row) * k.to(dtype).index_select(0, event)
        x = by_row.to(dtype).index_select(0, row).add_(by_event.to(dtype).index_select(0, event))
        x.addmm_(products, of_product.to(dtype).T)
        if len(signals := history.pair_signals):
            signals = F.pad(signals.to(dtype), (0, len(row) - history.pairs.count))
            x.addmm_(signals.T, of_signals.to(dtype).T)
        return self.rest(x, history.pairs.count).to(q.dtype)


class Bilinear(nn.Module):
    """DIEN's k W q, plus a weighted sum of the signals."""

    def __init__(self, size: int, signals: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.eye(size))
        self.of_signals = nn.Parameter(torch.zeros(signals)) if signals else None

    def forward(self, q: Tensor, k: Tensor, history: History, dtype: torch.dtype) -> Tensor:
        pairs = history.pairs
        queries = F.linear(q, self.weight).index_select(0, pairs.row)
        scores = (queries * k.index_select(0, pairs.event)).sum(dim=1)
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
    cells = pairs.tensor(pairs.rows * longest + pairs.steps)
    grid = scores.new_full((rows * longest,), torch.finfo(scores.dtype).min)
    weights = grid.scatter(0, cells, scores).view(rows, longest).softmax(dim=1)
    return weights.flatten().gather(0, cells)


class _WeightedSum(torch.autograd.Function):
    """`embedding_bag` never builds a [P, D] tensor, but its own backward pass is slow."""

    @staticmethod
    def forward(ctx, values: Tensor, weights: Tensor, pairs: Pairs) -> Tensor:  # type: ignore[no-untyped-def]
        ctx.save_for_backward(values, weights)
        ctx.pairs = pairs
        return F.embedding_bag(
            pairs.event, values, pairs.offsets, mode="sum", per_sample_weights=weights
        )

    @staticmethod
    def backward(ctx, gradient: Tensor) -> tuple[Tensor, Tensor, None]:  # type: ignore[no-untyped-def]
        values, weights = ctx.saved_tensors
        spread = gradient.index_select(0, ctx.pairs.row)
        of_weights = values.index_select(0, ctx.pairs.event).mul_(spread).sum(dim=1)
        spread *= weights[:, None]
        return torch.zeros_like(values).index_add_(0, ctx.pairs.event, spread), of_weights, None


def weighted_sum(values: Tensor, weights: Tensor, pairs: Pairs) -> Tensor:
    """[N, D]: for each row, the sum over its pairs of weights [P] times values [E, D]."""
    return _WeightedSum.apply(values, weights, pairs)
