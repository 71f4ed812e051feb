"""The held-out rows, with the scores that every contender gave them."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from recsys_core.assessment import Assessment
from recsys_core.outcome import Results


@dataclass(frozen=True)
class Contender:
    name: str
    role: Literal["best", "model", "champion", "baseline"]
    scores: np.ndarray


@dataclass(frozen=True)
class Rows:
    labels: np.ndarray
    users: np.ndarray | None
    contenders: list[Contender]

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def best(self) -> Contender:
        return next(contender for contender in self.contenders if contender.role == "best")

    def only(self, rows: np.ndarray) -> Self:
        users = None if self.users is None else self.users[rows]
        contenders = [Contender(c.name, c.role, c.scores[rows]) for c in self.contenders]
        return type(self)(self.labels[rows], users, contenders)


def read_rows(
    assessment: Assessment, results: Results, champion: int | None
) -> tuple[Rows, Rows | None]:
    """All the rows and, where a model has seen some of them, the fair ones as well.

    The champion stands only among rows that are fair.
    """
    held_out = assessment.dataset.held_out_rows(assessment.split)
    labels = held_out["label"].to_numpy()
    users = held_out["user_key"].to_numpy() if assessment.dataset.encoder.schema.user else None
    models = [_model(assessment, name, name == results.best) for name in results.models]
    floors = pd.read_parquet(assessment.folder / "baselines.parquet")
    # No model's name has a space, so these cannot clash with one.
    baselines = [
        Contender(f"{name} baseline", "baseline", floors[name].to_numpy()) for name in floors
    ]
    rows = Rows(labels, users, models + baselines)

    path = assessment.folder / "champion.parquet"
    if champion is None or not path.exists():
        return rows, None
    rescored = pd.read_parquet(path)
    rival = Contender(f"champion v{champion}", "champion", rescored["score"].to_numpy())
    if (fair := rescored["fair"].to_numpy()).all():
        return Rows(labels, users, [*models, rival, *baselines]), None
    return rows, Rows(labels, users, [rows.best, rival]).only(fair) if fair.any() else None


def _model(assessment: Assessment, name: str, best: bool) -> Contender:
    scores = pd.read_parquet(assessment.predictions(name), columns=["score"])["score"].to_numpy()
    return Contender(name, "best" if best else "model", scores)
