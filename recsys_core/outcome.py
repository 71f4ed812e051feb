"""What a retrain comes to. `recsys run --json` prints an `Outcome`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from recsys_core.data.dataset import Dataset
from recsys_core.recipe.section import SECOND

Decision = Literal["promoted", "rejected", "unchanged"]


class DatasetResult(BaseModel, frozen=True):
    path: Path
    rows: dict[str, int]
    dropped: dict[str, int]
    """How many of the log's rows were left out, by reason."""
    sampled: bool
    """Whether negatives were sampled, so that scores rank and are not probabilities."""
    history_events: str
    untrained_seconds: float | None
    """How far the training data ends before the log does."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        staleness = dataset.overview.staleness
        return cls(
            path=dataset.path,
            rows=dataset.rows,
            dropped=dataset.overview.dropped,
            sampled=dataset.sampled,
            history_events=dataset.overview.history_events,
            untrained_seconds=None if staleness is None else staleness / SECOND,
        )


class ModelResult(BaseModel, frozen=True):
    """The test figures are null where the recipe holds no test rows out, or they are undefined."""

    run_id: str
    valid_auc: float | None
    test_auc: float | None = None
    test_gauc: float | None = None
    test_logloss: float | None = None
    test_ece: float | None = None
    train_samples_per_s: float
    warm_start: bool
    predictions: Path | None


class BaselineResult(BaseModel, frozen=True):
    valid_auc: float | None = None
    test_auc: float | None = None
    test_gauc: float | None = None
    test_logloss: float | None = None


class Results(BaseModel, frozen=True):
    """Everything that is known before the gate."""

    format: Literal[1] = 1
    dataset: DatasetResult
    models: dict[str, ModelResult]
    baselines: dict[str, BaselineResult]
    best: str
    drift: list[str]
    """How the log differs from the champion's, short of being broken."""


class Outcome(Results, frozen=True):
    name: str
    decision: Decision
    reason: str
    version: int
    report: Path | None = None

    @property
    def headline(self) -> str:
        if self.decision == "unchanged":
            return f"Unchanged: the same data and recipe already gave version {self.version}."
        return f"{self.decision.capitalize()}: {self.best}, version {self.version}. {self.reason}"
