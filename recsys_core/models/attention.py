"""How much each past event matters to a candidate, on real pairs only.

N rows    E events    P pairs    D vector size    q candidates [N, D]    k keys [E, D]
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recsys_core.data.ragged import ranges
from recsys_core.models.activation_unit import ActivationUnit
from recsys_core.models.batch import History, Pairs
from recsys_core.models.gathering import pair_dots
from recsys_core.recipe.modelling import Model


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
    cells = pairs.tensor(ranges(np.arange(rows) * longest, pairs.lengths))
    grid = scores.new_full((rows * longest,), torch.finfo(scores.dtype).min)
    weights = grid.scatter(0, cells, scores).view(rows, longest).softmax(dim=1)
    return weights.flatten().gather(0, cells)
