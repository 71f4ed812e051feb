"""The gate: whether a challenger takes over, as a pure function of scores on the test rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from recsys_core.bootstrap import Bootstrap
from recsys_core.metrics import auc
from recsys_core.recipe.operations import Gate


@dataclass(frozen=True)
class Scored:
    """Test rows with the challenger's scores."""

    labels: np.ndarray
    users: np.ndarray | None
    scores: np.ndarray
    sampled: bool
    """Whether the negatives were drawn by us, which makes calibration meaningless."""

    def only(self, rows: np.ndarray) -> Self:
        users = None if self.users is None else self.users[rows]
        return type(self)(self.labels[rows], users, self.scores[rows], self.sampled)


@dataclass(frozen=True)
class Incumbent:
    """The champion on the same rows."""

    scores: np.ndarray
    fair: np.ndarray
    """The rows that neither it nor the challenger was trained or selected on."""
    outdated: bool
    """Whether the challenger was trained on newer data."""


class Verdict(BaseModel, frozen=True):
    promote: bool
    reason: str


def judge(
    challenger: Scored, popularity: np.ndarray, champion: Incumbent | None, gate: Gate
) -> Verdict:
    fault = _unusable(challenger, gate, "test rows")
    fault = fault or (_unfair(challenger.only(champion.fair), gate) if champion else None)
    if fault := fault or _useless(challenger, popularity, gate):
        return _no(fault)
    if champion is None:
        return _yes(
            f"With no champion to beat, its AUC of {auc(challenger.labels, challenger.scores):.4f} "
            f"stands against {auc(challenger.labels, popularity):.4f} for popularity"
        )
    fair = champion.fair
    return _contest(challenger.only(fair), champion.scores[fair], champion.outdated, gate)


def _unfair(fair: Scored, gate: Gate) -> str | None:
    if not len(fair.labels):
        return "There are no fair rows: one model was trained or selected on every test row"
    return _unusable(fair, gate, "fair rows")


def _unusable(rows: Scored, gate: Gate, what: str) -> str | None:
    count = len(rows.labels)
    if broken := int((~np.isfinite(rows.scores)).sum()):
        return f"Its scores are NaN or infinite on {broken:,} of {count:,} {what}"
    if count < gate.min_rows:
        return f"There are too few {what}: {count:,}, where gate.min_rows is {gate.min_rows:,}"
    if rows.labels.min() == rows.labels.max():
        return f"AUC is NaN, because all {count:,} {what} have one label"
    return None


def _useless(rows: Scored, popularity: np.ndarray, gate: Gate) -> str | None:
    ours, floor = auc(rows.labels, rows.scores), auc(rows.labels, popularity)
    if ours <= 0.5:
        return f"Its AUC of {ours:.4f} is not above 0.5"
    if ours < floor and _bootstrap(rows, gate).difference("auc", rows.scores, popularity).high < 0:
        return f"Its AUC of {ours:.4f} is clearly below the popularity baseline's {floor:.4f}"
    return None


def _contest(rows: Scored, champion: np.ndarray, newer: bool, gate: Gate) -> Verdict:
    if not np.isfinite(champion).all():
        return _no("The champion's scores are NaN; roll it back, or set gate.ignore_champion")
    ours, theirs = auc(rows.labels, rows.scores), auc(rows.labels, champion)
    score = f"AUC {ours:.4f} against the champion's {theirs:.4f} on {len(champion):,} fair rows"
    if newer and ours < theirs - gate.margin:
        return _no(f"Worse by more than the margin of {gate.margin:g}: {score}")
    if not newer and _bootstrap(rows, gate).difference("auc", rows.scores, champion).low <= 0:
        return _no(f"It has no newer data and is not clearly better: {score}")
    if fault := _regression(rows, champion, gate):
        return _no(f"{fault}, with {score}")
    if newer:
        return _yes(f"Trained on newer data and not worse by more than {gate.margin:g}: {score}")
    return _yes(f"Clearly better: {score}")


def _regression(rows: Scored, champion: np.ndarray, gate: Gate) -> str | None:
    bootstrap = _bootstrap(rows, gate)
    gauc = bootstrap.difference("gauc", rows.scores, champion)
    if gauc.high < 0:
        return f"Its GAUC is clearly worse, by {-gauc.value:.4f}"
    if not rows.sampled:
        error = bootstrap.difference("ece", rows.scores, champion)
        if error.low > 0 and error.value > gate.calibration_margin:
            return f"Its calibration error is clearly higher, by {error.value:.4f}"
    return None


def _bootstrap(rows: Scored, gate: Gate) -> Bootstrap:
    return Bootstrap(rows.labels, rows.users, gate.confidence)


def _yes(reason: str) -> Verdict:
    return Verdict(promote=True, reason=f"{reason}.")


def _no(reason: str) -> Verdict:
    return Verdict(promote=False, reason=f"{reason}.")
