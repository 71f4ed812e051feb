"""What a saved model says about itself, and what training reports. Reading these needs no torch.

card.json                 the format version and the facts below
weights.safetensors       the network
encoder/                  vocabularies, scalers and the item and user tables
counters.safetensors      item counters as of the end of training
seen.safetensors          the identities of the rows it saw, unless it was split by time
"""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from recsys_core.data.overview import Overview
from recsys_core.errors import BadInput
from recsys_core.recipe.modelling import Model

FORMAT = 1


class Card(BaseModel, frozen=True):
    format: int = FORMAT
    recipe: dict[str, Any]
    model: Model
    dataset_key: str
    data_digest: str
    overview: Overview
    sampled: bool
    """If so, scores rank items and are not click probabilities."""
    trained_until: int | None
    """The newest event that it or a warm-start ancestor was trained on, in microseconds."""
    selected_until: int | None
    """Likewise, counting validation events too."""

    @property
    def history_events(self) -> str:
        return self.overview.history_events

    @classmethod
    def read(cls, folder: Path | str) -> Self:
        stored = json.loads(Path(folder, "card.json").read_bytes())
        if stored.get("format") != FORMAT:
            raise BadInput(
                f"The model in {folder} has format {stored.get('format')}, and this version of "
                f"recsys reads format {FORMAT}. Use the version that trained it, or a later one."
            )
        return cls.model_validate(stored)

    def write(self, folder: Path) -> None:
        (folder / "card.json").write_text(self.model_dump_json(indent=1), "utf-8")


class Point(BaseModel, frozen=True):
    """One epoch on the learning curve."""

    epoch: int
    train_loss: float
    valid_auc: float
    valid_logloss: float
    seconds: float
    """Spent on its steps, batch assembly included."""
    samples: int


class Progress(BaseModel, frozen=True):
    epoch: int
    epochs: int
    done: int
    total: int
    finished: Point | None = None


class Fit(BaseModel, frozen=True):
    model_path: Path
    curve: tuple[Point, ...]
    warm: bool

    @property
    def best(self) -> Point:
        return max(self.curve, key=lambda point: point.valid_auc)

    @property
    def valid_auc(self) -> float:
        return self.best.valid_auc

    @property
    def best_epoch(self) -> int:
        return self.best.epoch

    @property
    def seconds(self) -> float:
        return sum(point.seconds for point in self.curve)

    @property
    def samples_per_s(self) -> float:
        """The steady rate: the first epoch also pays for loading and for building kernels."""
        steady = self.curve[1:] or self.curve
        return sum(point.samples for point in steady) / sum(point.seconds for point in steady)
