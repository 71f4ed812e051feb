"""Rows as users send them to a model: raw values, with each history in `hist_<column>` lists."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data import lists, names, values
from recsys_core.data.encoder import Encoder, Past
from recsys_core.data.events import past_items, tie_breaker, with_columns
from recsys_core.data.hashing import hash_column, list_lengths, mix, whole
from recsys_core.data.parsing import cells_of, parse_columns
from recsys_core.data.ragged import positions
from recsys_core.data.schema import Schema
from recsys_core.data.segments import Segments
from recsys_core.errors import BadInput

PREFIX = "hist_"
MAX_COPIED_BYTES = 256_000_000

_NO_TIME = "is not a time that an event can have; spell it as the log does"


def row_columns(schema: Schema) -> dict[str, str]:
    """The parsed columns that a model needs of a row itself, and the log's name for each."""
    columns = {"user": schema.user or ""} if schema.reads_user else {}
    columns |= {"item": schema.item} | ({} if schema.prepared else {"time": schema.time or ""})
    return columns | {c.slot: c.name for c in schema.columns if c.origin == "log"}


def shared_columns(schema: Schema) -> list[str]:
    """The names among those that say nothing of the item, so that candidates may share them."""
    own = ["item", *schema.slots(side="item")]
    return [name for slot, name in row_columns(schema).items() if slot not in own]


def event_columns(schema: Schema) -> dict[str, str]:
    """The parsed columns that a model needs of a past event, and the log's name for each."""
    columns = {"item": schema.item, "time": schema.time or ""}
    if schema.label:
        columns |= dict.fromkeys(["label", "outcome"], schema.label.column)
    rules = zip(schema.sequence_slots, schema.sequences.values(), strict=True)
    columns |= {slot: rule.column for slot, rule in rules}
    return columns | {
        c.slot: c.name for c in schema.columns if (c.side, c.origin) == ("item", "log")
    }


def history_columns(schema: Schema) -> list[str]:
    """The names of the lists that make up a row's history, its items first."""
    if schema.prepared:
        return [*schema.history, *(name for c in schema.columns for name in c.feature.history)]
    return [PREFIX + name for name in dict.fromkeys(event_columns(schema).values())]


def aliases(schema: Schema) -> dict[str, str]:
    """The one history of prepared samples may go by the name that a log's would have."""
    alias, known = PREFIX + schema.item, names.position(PREFIX + schema.item, schema.log_columns)
    return {alias: schema.history[0]} if len(schema.history) == 1 and known is None else {}


def input_columns(schema: Schema) -> list[str]:
    """Every name that a model reads."""
    found = [*row_columns(schema).values(), *history_columns(schema), *aliases(schema)]
    return list(dict.fromkeys(found))


def parse_rows(raw: pa.Table, schema: Schema) -> pa.Table:
    """What rows say of themselves. Features may be blank; the item and the time may not."""
    columns = row_columns(schema)
    rows = parse_columns(raw, schema, columns)
    _require(rows, "item", raw, schema.item, "is no id; every row needs its item")
    if "time" in columns:
        _require(rows, "time", raw, columns["time"], _NO_TIME)
    return rows


def copied(cells: pa.Array, places: np.ndarray, name: str) -> pa.Array:
    """A cell that many candidates share could otherwise turn a small request into gigabytes."""
    if len(cells) == 1 and cells.nbytes * len(places) > MAX_COPIED_BYTES:
        raise BadInput(
            f"column {name!r}: {cells.nbytes:,} bytes for each of {len(places):,} rows are past "
            f"the limit of {MAX_COPIED_BYTES:,} in all; shorten it, or send fewer rows at once"
        )
    return cells.take(places)


@dataclass(frozen=True)
class Request:
    """Parsed rows and their distinct histories. A `BadValue` from here knows its row."""

    encoder: Encoder
    rows: pa.Table
    events: pa.Table
    """Those of a log's histories, sorted as a log's are, with each list's values as sent."""

    @classmethod
    def parse(cls, raw: pa.Table, encoder: Encoder, shared: pa.Table | None = None) -> Self:
        """`shared` is one row whose history stands for that of every row."""
        schema = encoder.schema
        rows = parse_rows(raw, schema)
        histories = _history_cells(raw if shared is None else shared, schema)
        examples, owners = _distinct(histories)
        if shared is not None:
            owners = owners.repeat(len(rows))
        with _rows_at(examples):
            histories = histories.take(examples) if len(examples) > 1 else histories[:1]
            if schema.prepared:
                return cls(encoder, _with_histories(rows, histories, owners, encoder), pa.table({}))
            events = _events(histories, schema)
        _refuse_the_future(events, rows, owners, schema)
        return cls(encoder, with_columns(rows, {"user_key": owners}), events)

    def segments(self) -> Segments:
        return self.encoder.segments(self.rows, self._pasts)

    def sent(self, sequence: int) -> tuple[pa.Table, np.ndarray]:
        """One sequence's events as they were sent, and where each row's history ends among them."""
        schema, horizon = self.encoder.schema, self.encoder.horizon
        if schema.prepared:
            items = past_items(self.rows, sequence)
            return pa.table({PREFIX + schema.item: items.flatten()}), list_lengths(items).cumsum()
        keys = {name: self.rows[name].to_numpy() for name in ("user_key", "time")}
        timeline = self._pasts[sequence].timeline
        stops = timeline.windows({}, keys, horizon.lengths[sequence], horizon.delay).stop
        members = horizon.members(self.events, sequence)
        return self.events.select(history_columns(schema)).take(members), stops

    @cached_property
    def _pasts(self) -> list[Past]:
        return self.encoder.pasts(self.events)


def _history_cells(raw: pa.Table, schema: Schema) -> pa.Table:
    spelling = {
        name: alias
        for alias, name in aliases(schema).items()
        if names.position(name, raw.column_names) is None
        and names.position(alias, raw.column_names) is not None
    }
    return pa.table({n: cells_of(raw, spelling.get(n, n)) for n in history_columns(schema)})


def _distinct(histories: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The first row that has each history, and which of those each row has."""
    if len(histories) == 1:
        return np.zeros(1, np.int64), np.zeros(1, np.int64)
    hashes = mix(*(hash_column(_coded(whole(cells))) for cells in histories.columns))
    _, examples, owners = np.unique(hashes, return_index=True, return_inverse=True)
    return examples, owners


def _coded(cells: pa.Array) -> pa.Array:
    """The same cells with one number for each distinct value, whatever its type."""
    cells = values.plain(cells)
    if hasattr(cells, "value_lengths"):
        return lists.Lists(_coded(cells.flatten()), list_lengths(cells)).to_arrow(False)
    if pa.types.is_nested(cells.type):
        return pa.array(np.arange(len(cells)))
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return cells
    return cells.dictionary_encode("encode").indices


def _with_histories(
    rows: pa.Table, histories: pa.Table, owners: np.ndarray, encoder: Encoder
) -> pa.Table:
    """Each prepared history is parsed once, and cut to its newest events before it is copied."""
    columns = {"user_key": owners, "time": np.zeros_like(owners)}
    for sequence, length in enumerate(encoder.horizon.lengths):
        slot, name = f"history_{sequence}", encoder.schema.history[sequence]
        history = lists.split(parse_columns(histories, encoder.schema, [slot])[slot], None)
        newest = history.kept(positions(history.lengths) >= history.lengths[history.rows] - length)
        columns[slot] = copied(newest.to_arrow(empty_as_null=False), owners, name)
    return with_columns(rows, columns)


def _events(histories: pa.Table, schema: Schema) -> pa.Table:
    sent, owners = _side_by_side(histories, schema)
    raw = sent.rename_columns([name.removeprefix(PREFIX) for name in sent.column_names])
    with _rows_at(owners, PREFIX):
        events = parse_columns(raw, schema, event_columns(schema))
        _require(events, "time", raw, schema.time or "", _NO_TIME)
        if schema.label:
            problem = "is blank; give each past event its outcome, or leave the event out"
            _require(events, "label", raw, schema.label.column, problem)
    keys = {"user_key": owners, "item_key": hash_column(events["item"])}
    events = with_columns(events, keys | {name: sent[name] for name in sent.column_names})
    return _chronological(events, schema)


def _chronological(events: pa.Table, schema: Schema) -> pa.Table:
    """Histories mostly come oldest first, and then only the events that tie need sorting."""
    owners, times = events["user_key"].to_numpy(), events["time"].to_numpy()
    gaps = np.where(np.diff(owners) > 0, 1, np.diff(times))
    if (gaps > 0).all():
        return events
    tied = np.append(gaps == 0, False)
    loose = np.flatnonzero(tied | np.roll(tied, 1) | (gaps < 0).any())
    order, ties = np.arange(len(events)), tie_breaker(events.take(loose), schema)
    order[loose] = loose[np.lexsort([ties, times[loose], owners[loose]])]
    return events.take(order)


def _side_by_side(histories: pa.Table, schema: Schema) -> tuple[pa.Table, np.ndarray]:
    """One row per event, and the history that each is from. An event with no item is padding."""
    found: dict[str, lists.Lists] = {}
    for name in histories.column_names:
        with values.in_column(name):
            cells = whole(histories[name])
            found[name] = lists.split(cells, None, spaces=name != f"{PREFIX}{schema.time}")
            items = found[PREFIX + schema.item]
            problem = f"is not as long as {PREFIX}{schema.item}; give each list one value per event"
            values.refuse(cells, found[name].lengths != items.lengths, problem)
    with values.in_column(PREFIX + schema.item):
        real = lists.flags(items.parsed(values.ids).values.is_valid())
    kept = {name: history.kept(real).values for name, history in found.items()}
    return pa.table(kept), items.rows[real]


def _refuse_the_future(
    events: pa.Table, rows: pa.Table, owners: np.ndarray, schema: Schema
) -> None:
    if not len(events):
        return
    users, name = events["user_key"].to_numpy(), f"{PREFIX}{schema.time}"
    newest = np.maximum(users.searchsorted(owners, side="right") - 1, 0)
    late = (users[newest] == owners) & (events["time"].to_numpy()[newest] > rows["time"].to_numpy())
    if late.any():
        with values.in_column(name):
            problem = f"is later than its row's {schema.time!r}; send only the events up to then"
            values.refuse(pc.take(events[name], newest), late, problem)


def _require(parsed: pa.Table, slot: str, raw: pa.Table, column: str, problem: str) -> None:
    if parsed[slot].null_count:
        with values.in_column(column):
            values.refuse(cells_of(raw, column), whole(parsed[slot]).is_null(), problem)


@contextmanager
def _rows_at(places: np.ndarray, prefix: str = "") -> Iterator[None]:
    """Have an error about values that were taken out of a table say where in that they stand."""
    try:
        yield
    except values.BadValue as error:
        error.row = int(places[error.row])
        error.args = (str(error).replace("column '", f"column '{prefix}", 1),)
        raise
