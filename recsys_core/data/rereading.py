"""A dataset's test rows and events as a model with another recipe reads them."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.dataset import Dataset
from recsys_core.data.events import partition, with_columns
from recsys_core.data.hashing import hash_column, mix, whole
from recsys_core.data.log import Log, read_log
from recsys_core.data.schema import Schema
from recsys_core.errors import BadInput
from recsys_core.folders import DRAFT_SUFFIX
from recsys_core.recipe import Recipe


def reread(
    dataset: Dataset, recipe: Recipe, schema: Schema, cache: Path
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each part's test rows, in their order, and its events, both parsed by `schema`."""
    ours = dataset.encoder.schema
    if schema == ours:
        events = (part.drop_columns("period") for part in dataset.parts("events"))
        return zip(dataset.parts("test-rows"), events, strict=True)
    if schema.history[:1] != ours.history[:1] or (schema.reads_user and not ours.user):
        raise BadInput("it was trained with another data.history or data.user")
    # Another label rule may drop other events, so the rows are looked for under today's.
    of_rows = read_log(recipe, cache, like=schema.model_copy(update={"label": ours.label}))
    of_events = read_log(recipe, cache, like=schema)
    return zip(_rows(dataset, of_rows, cache), _parts(dataset, of_events, cache), strict=True)


def _parts(dataset: Dataset, log: Log, cache: Path) -> Iterator[pa.Table]:
    with TemporaryDirectory(DRAFT_SUFFIX, ".", cache) as scratch:
        since = dataset.overview.first_time
        yield from partition(log, dataset.manifest.parts, Path(scratch), since)


def _rows(dataset: Dataset, log: Log, cache: Path) -> Iterator[pa.Table]:
    if dataset.sampled:
        wanted = whole(dataset.held_out_rows("test")["donor"])
        parts = _parts(dataset, log, cache)
        donors = pa.concat_tables(part.filter(pc.is_in(part["identity"], wanted)) for part in parts)
    for rows, events in zip(dataset.parts("test-rows"), _parts(dataset, log, cache), strict=True):
        labels = rows["label"].to_numpy()
        real = rows.filter(labels == 1) if dataset.sampled else rows
        found = _same_events(real, dataset.encoder.schema, events, log.schema)
        if dataset.sampled:  # each positive is followed by its negatives
            found = found.take(labels.cumsum() - 1)
            items = donors.take(_places(rows["donor"], donors["identity"]))
            for name in ("item", "item_key", *log.schema.slots(side="item", origin="log")):
                column = pc.if_else(labels == 1, found[name], items[name])
                found = with_columns(found, {name: column})
        yield found.select([n for n in found.column_names if n not in ("label", "outcome")])


def _same_events(rows: pa.Table, ours: Schema, events: pa.Table, theirs: Schema) -> pa.Table:
    """Events can share an identity, so all else that both parses hold must agree too."""
    pairs = [("identity", "identity"), ("label", "label")] + [
        (one.slot, other.slot)
        for one in ours.columns
        for other in theirs.columns
        if (one.name, one.feature, one.origin, other.origin)
        == (other.name, other.feature, "log", "log")
    ]
    wanted = mix(*(hash_column(rows[name]) for name, _ in pairs))
    present = mix(*(hash_column(events[name]) for _, name in pairs))
    return events.take(_places(pa.array(wanted), pa.array(present)))


def _places(wanted: pa.Array, present: pa.Array) -> pa.Array:
    places = pc.index_in(wanted, whole(present))
    if places.null_count:
        raise OSError("The log changed while it was being evaluated.")
    return places
