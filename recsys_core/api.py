"""The pipeline from a notebook, with no server. See examples/notebook.py."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from recsys_core import evaluation
from recsys_core.card import Fit
from recsys_core.data import unparsing
from recsys_core.data.dataset import Dataset
from recsys_core.data.ingest import ingest
from recsys_core.errors import BadInput
from recsys_core.folders import home
from recsys_core.metrics import Metrics, measure
from recsys_core.predictor import Predictor
from recsys_core.recipe import Recipe, load_recipe
from recsys_core.training import train

__all__ = ["Experiment", "Predictor", "load_recipe"]


@dataclass(frozen=True)
class Experiment:
    """A recipe with its dataset. What it builds stays in `folder`, and is reused from there."""

    recipe: Recipe
    dataset: Dataset
    folder: Path

    @classmethod
    def ingest(cls, recipe: Recipe, folder: Path | str | None = None) -> Self:
        """Read, split and encode the log, by default apart from what the flows prune."""
        root = Path(folder) if folder else home() / "notebooks" / recipe.name
        return cls(recipe, ingest(recipe, root), root)

    def train(self, name: str | None = None) -> Predictor:
        """Train one of the recipe's models; by default, its first."""
        return Predictor.load(self.fit(name).model_path)

    def fit(self, name: str | None = None) -> Fit:
        """The same training's learning curve, and the folder of its saved model."""
        models = {model.name: model for model in self.recipe.models}
        if (model := models.get(name or self.recipe.models[0].name)) is None:
            raise BadInput(f"The recipe has no model {name!r}. Choose from {', '.join(models)}.")
        settings = (
            self.dataset.key + model.model_dump_json() + self.recipe.training.model_dump_json()
        )
        folder = self.folder / "models" / hashlib.sha256(settings.encode()).hexdigest()[:16]
        return train(self.dataset, self.recipe, model, folder)

    def evaluate(self, model: Predictor, split: str = "test") -> Metrics:
        """AUC, GAUC, log loss and calibration error on the `test` or `valid` rows."""
        scored = evaluation.evaluate(model, self.dataset, self._held_out(split))
        users = scored["user"].to_numpy() if self.recipe.data.user else None
        return measure(scored["label"].to_numpy(), scored["score"].to_numpy(), users)

    def rows(self, split: str = "test", limit: int | None = None) -> pd.DataFrame:
        """Held-out rows with their histories, in the form that a model takes."""
        return unparsing.raw_rows(self.dataset, self._held_out(split), limit)

    def _held_out(self, split: str) -> str:
        if split not in ("valid", "test") or not self.dataset.rows[split]:
            raise BadInput(f"There are no held-out {split!r} rows. Choose `valid` or `test`.")
        return split
