"""Scoring a dataset's held-out rows, with its own model or with any other."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from recsys_core.data.dataset import Dataset
from recsys_core.data.events import with_columns
from recsys_core.data.hashing import whole
from recsys_core.data.rereading import reread
from recsys_core.predictor import Predictor
from recsys_core.recipe import Recipe


def evaluate(predictor: Predictor, dataset: Dataset, split: str = "test") -> pa.Table:
    """`user`, `item`, `time` (in microseconds), `label`, `hist_len` and `score` of each row.

    The predictor must have been trained on this dataset. For any other, see `rescore`.
    """
    if predictor.card.dataset_key != dataset.key:
        raise ValueError("This model has another dataset's vocabularies; use `rescore`.")
    scores, lengths = [], []
    for segments in dataset.held_out(split):
        rows = segments.rows.values
        scores.append(predictor.scorer.scores(segments))
        lengths.append(rows["length"].sum(axis=1)[rows["index"].argsort()])
    found = {"hist_len": np.concatenate(lengths), "score": np.concatenate(scores)}
    return with_columns(_described(dataset, split), found)


def rescore(predictor: Predictor, recipe: Recipe, dataset: Dataset, root: Path) -> pa.Table:
    """The same test rows, scored by a model with its own vocabularies, features and histories."""
    encoder = predictor.encoder
    scores = [
        predictor.scorer.scores(encoder.segments(rows, encoder.pasts(events)))
        for rows, events in reread(dataset, recipe, encoder.schema, root / "parsed")
    ]
    return with_columns(_described(dataset, "test"), {"score": np.concatenate(scores)})


def _described(dataset: Dataset, split: str) -> pa.Table:
    rows = dataset.held_out_rows(split)
    users = whole(rows["user"]) if dataset.encoder.schema.user else pa.nulls(len(rows), pa.string())
    return pa.table({"user": users} | {name: rows[name] for name in ("item", "time", "label")})
