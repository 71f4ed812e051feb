"""Fitting vocabularies and scalers to the training events, one part at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.arranging import Parts
from recsys_core.data.codecs import MAX_VALUES, Codec, Scaler, Vocabulary
from recsys_core.data.encoder import Encoder, as_numbers
from recsys_core.data.hashing import list_lengths, whole
from recsys_core.data.histories import Horizon
from recsys_core.data.log import Log
from recsys_core.data.schema import KEYS, Schema
from recsys_core.data.splitting import TRAIN
from recsys_core.recipe.data import Vocabularies

_SAMPLED_NUMBERS = 1_000_000
_PENDING_BYTES = 64 << 20
_COUNTS = pa.schema({"id": pa.string(), "count": pa.int64()})
_OUTCOMES = Vocabularies(max_size=32)


class Tally:
    """Counts the ids of a column that arrives in pieces."""

    def __init__(self, multi: bool = False) -> None:
        self.width = int(multi)
        self._summed = _COUNTS.empty_table()
        self._pending: list[pa.Table] = []

    def add(self, column: pa.Array, counts: np.ndarray | None = None) -> None:
        """Each cell counts once, or as often as `counts` says."""
        counts = np.ones(len(column), np.int64) if counts is None else counts
        if self.width:
            lengths = list_lengths(column)
            self.width = min(int(lengths.max(initial=self.width)), MAX_VALUES)
            column, counts = column.flatten(), counts.repeat(lengths)
        self._pending.append(pa.table([column, counts], _COUNTS).drop_null())
        # Summing goes over all the ids so far, so it waits until there is more than that to add.
        if sum(piece.nbytes for piece in self._pending) > max(_PENDING_BYTES, self._summed.nbytes):
            self.counts()

    def counts(self) -> pa.Table:
        both = pa.concat_tables([self._summed, *self._pending])
        summed = both.group_by("id", use_threads=False).aggregate([("count", "sum")])
        self._summed, self._pending = summed.rename_columns({"count_sum": "count"}), []
        return self._summed

    def fit(self, limits: Vocabularies) -> Vocabulary:
        return Vocabulary.fit(self.counts(), limits, self.width)


class _Sample:
    """Keeps the first of a column's numbers. Parts are random sets of users, so that is fair."""

    def __init__(self, dimension: int) -> None:
        self.pieces: list[pa.Array] = []
        self.dimension = dimension

    @property
    def full(self) -> bool:
        return sum(map(len, self.pieces)) * self.dimension >= _SAMPLED_NUMBERS

    def add(self, column: pa.Array) -> None:
        if not self.full:
            self.pieces.append(column.cast(pa.list_(pa.float32())))

    def fit(self, limits: Vocabularies) -> Scaler:
        return Scaler.fit(pa.concat_arrays(self.pieces), self.dimension)


_Fitters = dict[str, Tally | _Sample]


def fit_encoder(log: Log, parts: Parts, horizon: Horizon, limits: Vocabularies) -> Encoder:
    schema = log.schema.model_copy(
        update={"embeds_user": _embeds_user(log.schema, horizon, limits)}
    )
    tables = {"items": log.items, "users": log.users}
    used = {name: t for name, t in tables.items() if t is not None and schema.slots(origin=name)}
    fitters = _fitters(schema) | ({"user": Tally()} if schema.reads_user else {})
    histories = [f"history_{sequence}" for sequence in range(len(schema.history))]
    for part in parts.only(TRAIN, *fitters, *histories):
        for events in _with_histories(part, histories):
            _add_logged(fitters, events)
            for origin, table in used.items():
                _sample_looked_up(fitters, events, table, KEYS[origin])
    for origin, table in used.items():
        _count_looked_up(fitters, table, KEYS[origin])
    codecs: dict[str, Codec] = {
        slot: fitter.fit(_OUTCOMES if slot == "outcome" else limits)
        for slot, fitter in fitters.items()
        if slot != "user"
    }
    if schema.embeds_user:
        floor = {"min_count": limits.min_user_count}
        codecs["user"] = fitters["user"].fit(limits.model_copy(update=floor))
    return Encoder(schema, horizon, codecs, used)


def _embeds_user(schema: Schema, horizon: Horizon, limits: Vocabularies) -> bool:
    """A history of positives alone cannot say how often its user declines, but an id can.

    The counts play no part, so that no retrain starts to need a column that the last did not.
    """
    named = any(column.name == schema.user for column in schema.columns)
    return horizon.positive_only and limits.min_user_count > 0 and not (named or schema.prepared)


def _fitters(schema: Schema) -> _Fitters:
    fitters: _Fitters = {"item": Tally()}
    for column in schema.columns:
        kind, dimension = column.feature.kind, column.feature.dimension
        fitters[column.slot] = _Sample(dimension) if kind == "dense" else Tally(kind == "multi")
    if schema.label and not schema.prepared:
        fitters["outcome"] = Tally() if schema.label.at_least is None else _Sample(1)
    return fitters


def _with_histories(part: pa.Table, histories: list[str]) -> Iterator[pa.Table]:
    """Every event that training will meet: the rows, and those of their prepared histories."""
    yield part
    yield from (pa.Table.from_struct_array(whole(part[name]).flatten()) for name in histories)


def _add_logged(fitters: _Fitters, events: pa.Table) -> None:
    for slot in fitters.keys() & events.column_names:
        numeric = slot == "outcome" and isinstance(fitters[slot], _Sample)
        fitters[slot].add(as_numbers(events[slot]) if numeric else whole(events[slot]))


def _sample_looked_up(fitters: _Fitters, events: pa.Table, table: pa.Table, key: str) -> None:
    slots = [s for s in table.column_names if isinstance(f := fitters[s], _Sample) and not f.full]
    if slots and key in events.column_names:
        places = pc.index_in(events[key], whole(table[key]))
        for slot in slots:
            fitters[slot].add(whole(table[slot].take(places)))


def _count_looked_up(fitters: _Fitters, table: pa.Table, key: str) -> None:
    """A table's ids count as often as their keys did, so the table is joined only once."""
    keys = fitters[key]
    assert isinstance(keys, Tally)
    seen = keys.counts()
    places = pc.index_in(seen["id"], whole(table[key]))
    for slot in table.drop_columns(key).column_names:
        if isinstance(tally := fitters[slot], Tally):
            tally.add(whole(table[slot].take(places)), seen["count"].to_numpy())
