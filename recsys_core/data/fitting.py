"""Fitting vocabularies and scalers to the training events, one part at a time."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.codecs import MAX_VALUES, Codec, Scaler, Vocabulary
from recsys_core.data.encoder import Encoder, as_numbers
from recsys_core.data.hashing import list_lengths, whole
from recsys_core.data.histories import Horizon
from recsys_core.data.log import Log
from recsys_core.recipe.data import Vocabularies

_SAMPLED_NUMBERS = 1_000_000
_OUTCOMES = Vocabularies(max_size=32)


class Tally:
    """Counts the ids of a column that arrives in pieces."""

    def __init__(self, multi: bool = False) -> None:
        self.counts = pa.table({"id": pa.array([], pa.string()), "count": pa.array([], pa.int64())})
        self.width = int(multi)

    def add(self, column: pa.Array) -> None:
        if self.width:
            self.width = min(int(list_lengths(column).max(initial=self.width)), MAX_VALUES)
            column = column.flatten()
        ids, counts = pc.value_counts(column.drop_null()).flatten()
        both = pa.concat_tables([self.counts, pa.table([ids, counts], self.counts.schema)])
        summed = both.group_by("id").aggregate([("count", "sum")])
        self.counts = summed.rename_columns({"count_sum": "count"})

    def fit(self, limits: Vocabularies) -> Vocabulary:
        return Vocabulary.fit(self.counts, limits, self.width)


class _Sample:
    """Keeps the first of a column's numbers. Parts are random sets of users, so that is fair."""

    def __init__(self, dimension: int) -> None:
        self.pieces: list[pa.Array] = []
        self.dimension = dimension

    def add(self, column: pa.Array) -> None:
        if sum(map(len, self.pieces)) * self.dimension < _SAMPLED_NUMBERS:
            self.pieces.append(column.cast(pa.list_(pa.float32())))

    def fit(self, limits: Vocabularies) -> Scaler:
        return Scaler.fit(pa.concat_arrays(self.pieces), self.dimension)


def fit_encoder(
    log: Log, training: Iterable[pa.Table], horizon: Horizon, limits: Vocabularies
) -> Encoder:
    schema = log.schema
    fitters: dict[str, Tally | _Sample] = {"item": Tally()}
    for column in schema.columns:
        kind, dimension = column.feature.kind, column.feature.dimension
        fitters[column.slot] = _Sample(dimension) if kind == "dense" else Tally(kind == "multi")
    if schema.label and not schema.prepared:
        fitters["outcome"] = Tally() if schema.label.at_least is None else _Sample(1)

    for part in training:
        for slot, values in _columns(log, part):
            if slot == "outcome" and isinstance(fitters.get(slot), _Sample):
                values = as_numbers(values)
            if slot in fitters:
                fitters[slot].add(whole(values))
    codecs: dict[str, Codec] = {
        slot: fitter.fit(_OUTCOMES if slot == "outcome" else limits)
        for slot, fitter in fitters.items()
    }
    tables = {"items": log.items, "users": log.users}
    used = {name: t for name, t in tables.items() if t is not None and schema.slots(origin=name)}
    return Encoder(schema, horizon, codecs, used)


def _columns(log: Log, part: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Every value that training will meet: in rows, in prepared histories and in lookups."""
    histories = [whole(part[f"history_{s}"]).flatten() for s in range(len(log.schema.history))]
    for events in [part, *map(pa.Table.from_struct_array, histories)]:
        yield from zip(events.column_names, events.columns, strict=True)
        for key, table in (("item", log.items), ("user", log.users)):
            if table is not None and key in events.column_names:
                found = table.drop_columns(key).take(pc.index_in(events[key], whole(table[key])))
                yield from zip(found.column_names, found.columns, strict=True)
