"""A retrain's held-out scores, kept in its folder, and the gate's verdict on them.

NAME/predictions.parquet    the held-out rows with a model's `score`
baselines.parquet           one column of scores per baseline, in the same order
champion.parquet            the champion's `score` on those rows, and which are `fair`
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core import exposure
from recsys_core.baselines import baselines
from recsys_core.data.dataset import Dataset
from recsys_core.errors import BadInput
from recsys_core.evaluation import evaluate, rescore
from recsys_core.folders import drafting
from recsys_core.metrics import measure
from recsys_core.predictor import Predictor
from recsys_core.promotion import Incumbent, Scored, Verdict, judge
from recsys_core.recipe import Recipe
from recsys_core.workspace import Workspace


@dataclass(frozen=True)
class Assessment:
    recipe: Recipe
    dataset: Dataset
    folder: Path

    @property
    def split(self) -> str:
        """The test rows or, where the recipe holds none out, the validation rows."""
        return "test" if self.dataset.rows["test"] else "valid"

    def predictions(self, name: str) -> Path:
        return self.folder / name / "predictions.parquet"

    def score_model(self, name: str, model_path: Path) -> dict[str, float | None]:
        """Figures named after their split, such as `test_auc`."""
        rows = evaluate(Predictor.load(model_path), self.dataset, self.split)
        _write(rows, self.predictions(name))
        return self._figures(rows["score"].to_numpy())

    def score_baselines(self) -> dict[str, dict[str, float | None]]:
        scores = baselines(self.dataset, self.split)
        _write(pa.table(scores), self.folder / "baselines.parquet")
        return {name: self._figures(values) for name, values in scores.items()}

    def verdict(self, name: str, model_path: Path, champion: Path | None) -> Verdict:
        """On a model that has been scored, as have the baselines."""
        if self.split != "test":
            return Verdict(promote=False, reason="There are no test rows, only validation figures.")
        try:
            incumbent = self._incumbent(champion, model_path) if champion else None
        except BadInput as error:
            reason = f"There are no fair rows, since the champion cannot score this log: {error}"
            return Verdict(promote=False, reason=f"{reason} (see gate.ignore_champion).")
        scores = pq.read_table(self.predictions(name))["score"].to_numpy()
        popularity = pq.read_table(self.folder / "baselines.parquet")["popularity"].to_numpy()
        return judge(self._scored(scores), popularity, incumbent, self.recipe.gate)

    def _incumbent(self, champion: Path, challenger: Path) -> Incumbent:
        root = Workspace.of(self.recipe.name).root
        rows = rescore(Predictor.load(champion), self.recipe, self.dataset, root)
        fair = exposure.unseen(champion, self.dataset) & exposure.unseen(challenger, self.dataset)
        _write(pa.table({"score": rows["score"], "fair": fair}), self.folder / "champion.parquet")
        outdated = exposure.has_newer_data(self.dataset, champion)
        return Incumbent(rows["score"].to_numpy(), fair, outdated)

    def _scored(self, scores: np.ndarray) -> Scored:
        rows = self.dataset.held_out_rows(self.split)
        users = rows["user_key"].to_numpy() if self.dataset.encoder.schema.user else None
        return Scored(rows["label"].to_numpy(), users, scores, self.dataset.sampled)

    def _figures(self, scores: np.ndarray) -> dict[str, float | None]:
        rows = self._scored(scores)
        metrics = measure(rows.labels, rows.scores, rows.users)
        return {f"{self.split}_{name}": v if math.isfinite(v) else None for name, v in metrics}


def _write(table: pa.Table, path: Path) -> None:
    with drafting(path) as draft:
        pq.write_table(table, draft, compression="zstd")
