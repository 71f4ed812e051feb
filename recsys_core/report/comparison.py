"""The contenders side by side, with intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recsys_core.bootstrap import Bootstrap, Estimate, Metric
from recsys_core.data.hashing import fraction, mix
from recsys_core.metrics import measure, relative_improvement
from recsys_core.report.rows import Contender, Rows

RESAMPLES = 200
RESAMPLED_ROWS, _FEWEST_USERS = 15_000, 200
_SALT = 8
"""Keeps this sample of users apart from the hashes that split them."""

_METRICS: tuple[Metric, ...] = "auc", "gauc", "logloss", "ece"


@dataclass(frozen=True)
class Standing:
    contender: Contender
    figures: dict[Metric, Estimate]
    improvement: float
    """RelaImpr over the base."""
    lead: Estimate | None
    """The best model's AUC less this one's."""


@dataclass(frozen=True)
class Comparison:
    standings: list[Standing]
    base: str
    rows: int
    resampled: int
    """How many of the rows the intervals come from."""


def compare(rows: Rows, base: str | None, confidence: float) -> Comparison:
    """Figures are on all the rows. With no `base`, the best contender that is no model is it."""
    exact = {c.name: dict(measure(rows.labels, c.scores, rows.users)) for c in rows.contenders}
    if base is None:
        others = [c.name for c in rows.contenders if c.role == "baseline"] or [*exact][-1:]
        base = max(others, key=lambda name: np.nan_to_num(exact[name]["auc"]))
    sample = rows.only(_some_users(rows))
    bootstrap = Bootstrap(sample.labels, sample.users, confidence, RESAMPLES)
    shrink = (len(sample) / len(rows)) ** 0.5

    def standing(whole: Contender, scores: np.ndarray) -> Standing:
        own = exact[whole.name]
        figures = {m: _moved(bootstrap.estimate(m, scores), own[m], shrink) for m in _METRICS}
        lead = None
        if whole.role != "best":
            paired = bootstrap.difference("auc", sample.best.scores, scores)
            lead = _moved(paired, exact[rows.best.name]["auc"] - own["auc"], shrink)
        return Standing(whole, figures, relative_improvement(own["auc"], exact[base]["auc"]), lead)

    pairs = zip(rows.contenders, sample.contenders, strict=True)
    return Comparison([standing(c, part.scores) for c, part in pairs], base, len(rows), len(sample))


def _some_users(rows: Rows) -> np.ndarray:
    """All the rows of enough users to show the spread."""
    units = np.arange(len(rows)) if rows.users is None else rows.users
    # With few positives, or few negatives, those are what the spread depends on.
    rarer = max(1, min(positives := int(rows.labels.sum()), len(rows) - positives))
    share = max(RESAMPLED_ROWS / len(rows), _FEWEST_USERS / min(len(pd.unique(units)), rarer))
    return fraction(mix(units, _SALT)) < share


def _moved(sampled: Estimate, value: float, shrink: float) -> Estimate:
    """A sample's interval, around the figure of all the rows and narrowed to their number."""
    low, high = (value + (end - sampled.value) * shrink for end in (sampled.low, sampled.high))
    return Estimate(value, low, high)
