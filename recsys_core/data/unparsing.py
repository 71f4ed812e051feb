"""Held-out rows turned back into what a user would send to the model."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.dataset import Dataset
from recsys_core.data.hashing import hash_rows, list_lengths, whole
from recsys_core.data.histories import Horizon, Timeline
from recsys_core.data.parsing import parse_columns
from recsys_core.data.ragged import offsets_of, ranges
from recsys_core.data.requests import event_columns
from recsys_core.data.schema import Schema
from recsys_core.data.times import Clock, spell_times


def raw_rows(dataset: Dataset, split: str, limit: int | None = None) -> pd.DataFrame:
    """The first rows of a held-out split, with their histories, under the recipe's own names."""
    schema, horizon = dataset.encoder.schema, dataset.encoder.horizon
    tables: list[pa.Table] = []
    wanted = dataset.rows[split] if limit is None else limit
    for part, rows in enumerate(dataset.parts(f"{split}-rows")):
        rows = rows.slice(0, wanted)
        if schema.prepared:
            histories = _prepared_histories(rows, schema)
        else:
            histories = _histories(rows, dataset.parts("events").read(part), schema, horizon)
        tables.append(pa.table(_own_columns(rows, schema) | histories))
        if not (wanted := wanted - len(rows)):
            break
    return pa.concat_tables(tables).to_pandas()


def _own_columns(rows: pa.Table, schema: Schema) -> dict[str, pa.Array]:
    """The ids, the time and the log's features."""
    names = {"user": schema.user, "item": schema.item, "time": schema.time}
    names |= {column.slot: column.name for column in schema.columns if column.origin == "log"}
    return {name: _raw(rows, slot, schema) for slot, name in names.items() if name}


def _fullest(names: dict[str, str], schema: Schema) -> dict[str, str]:
    """For each of the log's columns, the parsed one that kept most of it, where it has several."""
    slots: dict[str, str] = {}
    for slot in sorted(names, key=lambda slot: slot in ("label", *schema.sequence_slots)):
        slots.setdefault(names[slot], slot)
    return slots


def _histories(
    rows: pa.Table, events: pa.Table, schema: Schema, horizon: Horizon
) -> dict[str, pa.Array]:
    """For each row, the events that are in one of its windows."""
    keys = {name: rows[name].to_numpy() for name in ("user_key", "time")}
    users, times = (events[name].to_numpy() for name in keys)
    pairs = []
    for sequence, length in enumerate(horizon.lengths):
        members = horizon.members(events, sequence)
        windows = Timeline.of(users[members], times[members]).windows(
            {}, keys, length, horizon.delay
        )
        lengths = windows.stop - windows.start
        row = np.arange(len(rows)).repeat(lengths)
        pairs.append(row * len(events) + members[ranges(windows.start, lengths)])
    row, event = np.divmod(np.unique(np.concatenate(pairs)), max(1, len(events)))
    offsets, past = offsets_of(np.bincount(row, minlength=len(rows))), events.take(event)
    return {
        f"hist_{name}": pa.ListArray.from_arrays(offsets, _raw(past, slot, schema))
        for name, slot in _fullest(event_columns(schema), schema).items()
    }


def _prepared_histories(rows: pa.Table, schema: Schema) -> dict[str, pa.Array]:
    columns = {}
    for sequence, name in enumerate(schema.history):
        history = whole(rows[f"history_{sequence}"])
        offsets = offsets_of(list_lengths(history))
        past = pa.Table.from_struct_array(history.flatten())
        names = {c.slot: c.feature.history[sequence] for c in schema.columns if c.feature.history}
        for slot, column in ({"item": name} | names).items():
            columns[column] = pa.ListArray.from_arrays(offsets, _raw(past, slot, schema))
    return columns


def _raw(events: pa.Table, slot: str, schema: Schema) -> pa.Array:
    if slot in schema.sequence_slots:
        return _sequence_values(events, slot, schema)
    values = whole(events[slot])
    if slot == "time":
        return spell_times(values, schema.clock or Clock())
    numbers = [
        c.slot for c in schema.columns if (c.feature.kind, c.feature.dimension) == ("dense", 1)
    ]
    return pc.list_element(values, 0) if slot in numbers else values


def _sequence_values(events: pa.Table, slot: str, schema: Schema) -> pa.Array:
    """Parsing keeps only the sequences that an event is in. Find a value that says the same."""
    rules = dict(zip(schema.sequence_slots, schema.sequences.values(), strict=True))
    rules = {name: rule for name, rule in rules.items() if rule.column == rules[slot].column}
    tried = [
        rule.values or [f"{1 if rule.at_least is None else rule.at_least}"]
        for rule in rules.values()
    ]
    values = pa.array([value for some in tried for value in some])
    meanings = parse_columns(pa.table({rules[slot].column: values}), schema, rules)
    theirs, ours = (pa.array(hash_rows(table, list(rules))) for table in (meanings, events))
    return values.take(pc.index_in(ours, theirs))
