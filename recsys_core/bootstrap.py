"""How much a metric would move on another sample of users.

A resample is a weight per row: how often its user was drawn. The scores are therefore sorted once,
and each resample costs a few passes over the rows.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recsys_core.metrics import calibration_bins

FEW_USERS = 30
"""With fewer users than this, rows are drawn instead."""

Metric = Literal["auc", "gauc", "logloss", "ece"]
Statistic = Callable[[np.ndarray], float]


class Estimate(NamedTuple):
    """A figure on the rows as they are, and its interval. All NaN where it is undefined."""

    value: float
    low: float
    high: float


class Bootstrap:
    """Seeded resamples of one set of rows."""

    def __init__(
        self,
        labels: ArrayLike,
        users: ArrayLike | None,
        confidence: float = 0.95,
        resamples: int = 400,
    ) -> None:
        self._labels = np.asarray(labels, dtype=np.float64)
        rows = np.arange(len(self._labels))
        # Numbered in sorted order, so that the draws do not depend on the order of rows.
        self._users = rows if users is None else _codes(users)
        self._units = self._users if self._users.max(initial=0) + 1 >= FEW_USERS else rows
        self._tails = [(1 - confidence) / 2, (1 + confidence) / 2]
        self._resamples = resamples

    def estimate(self, metric: Metric, scores: ArrayLike) -> Estimate:
        return self._estimate(self._statistic(metric, scores))

    def difference(self, metric: Metric, scores: ArrayLike, others: ArrayLike) -> Estimate:
        """The metric of `scores` minus that of `others`, each resample serving both."""
        first, second = self._statistic(metric, scores), self._statistic(metric, others)
        return self._estimate(lambda weights: first(weights) - second(weights))

    def _estimate(self, statistic: Statistic) -> Estimate:
        value = statistic(np.ones(len(self._labels)))
        if np.isnan(value):
            return Estimate(value, value, value)
        low, high = np.nanquantile([statistic(w) for w in self._weights()], self._tails)
        return Estimate(value, float(low), float(high))

    def _weights(self) -> Iterator[np.ndarray]:
        random, count = np.random.default_rng(0), self._units.max() + 1
        for _ in range(self._resamples):
            drawn = np.bincount(random.integers(count, size=count), minlength=count)
            yield drawn.astype(np.float64)[self._units]

    def _statistic(self, metric: Metric, scores: ArrayLike) -> Statistic:
        scores = np.asarray(scores, dtype=np.float64)
        if metric == "ece":
            return _calibration_error(self._labels, scores)
        if metric == "logloss":
            return _log_loss(self._labels, scores)
        groups = self._users if metric == "gauc" else np.zeros_like(self._users)
        return _grouped_auc(self._labels, scores, groups)


def _codes(users: ArrayLike) -> np.ndarray:
    return pd.factorize(np.asarray(users), sort=True, use_na_sentinel=False)[0]


def _grouped_auc(labels: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Statistic:
    """The AUC within each group that has both classes, averaged by the groups' weights."""
    order = np.lexsort((scores, groups))
    new_group = np.diff(groups[order], prepend=-1) != 0
    new_tie = new_group | (np.diff(scores[order], prepend=np.nan) != 0)
    tie = np.empty_like(order)  # per row: its run of equal scores, numbered in sorted order
    tie[order] = np.cumsum(new_tie) - 1
    starts = np.flatnonzero(new_group[new_tie])  # per group: its first run

    def statistic(weights: np.ndarray) -> float:
        positive = np.bincount(tie, weights * labels)
        negative = np.bincount(tie, weights) - positive
        before = np.cumsum(negative) - negative
        positives, negatives = np.add.reduceat(positive, starts), np.add.reduceat(negative, starts)
        wins = np.add.reduceat(positive * (before + negative / 2), starts)
        wins -= positives * before[starts]  # the negatives of earlier groups do not count
        pairs = positives * negatives
        if not (both := pairs > 0).any():
            return np.nan
        return float(np.average(wins[both] / pairs[both], weights=(positives + negatives)[both]))

    return statistic


def _calibration_error(labels: np.ndarray, scores: np.ndarray) -> Statistic:
    bins, misses = calibration_bins(scores), labels - scores
    return lambda weights: float(np.abs(np.bincount(bins, weights * misses)).sum() / weights.sum())


def _log_loss(labels: np.ndarray, scores: np.ndarray) -> Statistic:
    losses = -np.log(np.where(labels == 1, scores, 1 - scores).clip(1e-7))
    return lambda weights: float(np.average(losses, weights=weights))
