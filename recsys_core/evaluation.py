"""Scoring a dataset's held-out rows, with its own model or with any other."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.dataset import Dataset
from recsys_core.data.events import partition, with_columns
from recsys_core.data.hashing import whole
from recsys_core.data.log import Log, read_log
from recsys_core.data.unparsing import raw_rows
from recsys_core.exposure import unknown_share, unseen
from recsys_core.predictor import Predictor
from recsys_core.recipe import Recipe

__all__ = ["evaluate", "raw_rows", "rescore", "unknown_share", "unseen"]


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
    parts = zip(dataset.parts("test-rows"), dataset.parts("events"), strict=True)
    if encoder.schema != dataset.encoder.schema:
        log = read_log(_as_read_by(predictor, recipe), root / "parsed")
        parts = _reparsed(log, dataset, root)  # type: ignore[assignment]
    scores = []
    for rows, events in parts:
        pasts = encoder.pasts(events.select([n for n in events.column_names if n != "period"]))
        scores.append(predictor.scorer.scores(encoder.segments(rows, pasts)))
    return with_columns(_described(dataset, "test"), {"score": np.concatenate(scores)})


def _described(dataset: Dataset, split: str) -> pa.Table:
    rows = dataset.held_out_rows(split)
    users = whole(rows["user"]) if dataset.encoder.schema.user else pa.nulls(len(rows), pa.string())
    return pa.table({"user": users} | {name: rows[name] for name in ("item", "time", "label")})


def _as_read_by(predictor: Predictor, recipe: Recipe) -> Recipe:
    """Today's files, with the columns that the model was trained to read from the log."""
    schema, theirs = predictor.encoder.schema, Recipe.model_validate(predictor.card.recipe)
    data = recipe.data.model_copy(update={"label": schema.label, "history": schema.history})
    return theirs.model_copy(update={"data": data})


def _reparsed(log: Log, dataset: Dataset, root: Path) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each part's test rows and events, found again by their identities in another parse."""

    def parts() -> Iterator[pa.Table]:
        with TemporaryDirectory(dir=root) as scratch:
            window = dataset.overview.first_time
            yield from partition(log, dataset.manifest.parts, Path(scratch), window)

    donors = None
    if dataset.sampled:
        wanted = whole(dataset.held_out_rows("test")["donor"])
        donors = pa.concat_tables(p.filter(pc.is_in(p["identity"], wanted)) for p in parts())
    for rows, events in zip(dataset.parts("test-rows"), parts(), strict=True):
        found = _find(events, rows["identity"])
        if donors is not None:
            items = _find(donors, rows["donor"])
            names = ["item", "item_key", *log.schema.slots(side="item", origin="log")]
            found = with_columns(found, {name: items[name] for name in names})
        yield found.select([n for n in found.column_names if n not in ("label", "outcome")]), events


def _find(events: pa.Table, identities: pa.ChunkedArray) -> pa.Table:
    places = pc.index_in(identities, whole(events["identity"]))
    if places.null_count:
        raise OSError("The log changed while it was being evaluated.")
    return events.take(places)
