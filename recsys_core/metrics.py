"""How good a set of scores is. Each figure is over all rows at once, never a mean of batches."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from recsys_core.data.ragged import run_starts

CALIBRATION_BINS = 10
_TINY = 1e-7


class Metrics(BaseModel, frozen=True):
    auc: float
    gauc: float
    logloss: float
    ece: float


def measure(labels: np.ndarray, scores: np.ndarray, users: np.ndarray | None) -> Metrics:
    return Metrics(
        auc=auc(labels, scores),
        gauc=gauc(labels, scores, users),
        logloss=log_loss(labels, scores),
        ece=calibration_error(labels, scores),
    )


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, a tie counting half. NaN if undefined."""
    return gauc(labels, scores, np.zeros(len(labels), np.int8))


def gauc(labels: np.ndarray, scores: np.ndarray, users: np.ndarray | None) -> float:
    """The mean of each user's AUC, weighted by their rows, over the users who have both labels."""
    labels, scores = np.asarray(labels), np.asarray(scores)
    if users is None or not len(labels) or np.isnan(scores).any():
        return float("nan")
    groups = pd.factorize(np.asarray(users), use_na_sentinel=False)[0]
    order = np.lexsort([scores, groups])
    labels, scores, groups = labels[order], scores[order], groups[order]

    rows, positives = np.bincount(groups), np.bincount(groups, labels)
    ties = run_starts(groups, scores)
    sizes = np.diff(ties, append=len(scores))
    ranks = (ties + (sizes + 1) / 2).repeat(sizes) - (rows.cumsum() - rows)[groups]
    wins = np.bincount(groups, ranks * labels) - positives * (positives + 1) / 2
    pairs = positives * (rows - positives)
    if not (both := pairs > 0).any():
        return float("nan")
    return float(np.average(wins[both] / pairs[both], weights=rows[both]))


def log_loss(labels: np.ndarray, scores: np.ndarray) -> float:
    chances = np.clip(np.asarray(scores, float), _TINY, 1 - _TINY)
    return float(-np.log(np.where(labels, chances, 1 - chances)).mean())


def calibration_bins(scores: np.ndarray) -> np.ndarray:
    """Each row's bin. Bins hold about equally many rows, since clicks can be rare."""
    edges = np.quantile(scores, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    return edges.searchsorted(scores, side="right")


def calibration_error(labels: np.ndarray, scores: np.ndarray) -> float:
    """The expected gap between a bin's mean score and its rate of positives."""
    gaps = np.bincount(calibration_bins(scores), np.asarray(scores, float) - labels)
    return float(np.abs(gaps).sum() / len(labels))


def relative_improvement(model_auc: float, base_auc: float) -> float:
    """RelaImpr: the gain over a base model, counted from chance."""
    return (model_auc - 0.5) / (base_auc - 0.5) - 1 if base_auc > 0.5 else float("nan")
