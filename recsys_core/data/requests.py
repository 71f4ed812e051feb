"""Rows as users send them to a model: raw values, with each history in `hist_<column>` lists."""

import numpy as np
import pyarrow as pa

from recsys_core.data import lists
from recsys_core.data.encoder import Encoder
from recsys_core.data.events import tie_breaker, with_columns
from recsys_core.data.hashing import hash_column, mix
from recsys_core.data.parsing import cells_of, parse_columns
from recsys_core.data.schema import Schema
from recsys_core.data.segments import Segments
from recsys_core.errors import BadInput


def row_names(schema: Schema) -> list[str]:
    """The parsed columns that a model needs of a row."""
    user = ["user"] if schema.slots(origin="users") else []
    when = [f"history_{s}" for s in range(len(schema.history))] if schema.prepared else ["time"]
    return [*user, "item", *schema.slots(origin="log"), *when]


def event_columns(schema: Schema) -> dict[str, str]:
    """The parsed columns that it needs of a past event, and the log's name for each."""
    columns = {"item": schema.item, "time": schema.time or ""}
    if schema.label:
        columns |= dict.fromkeys(["label", "outcome"], schema.label.column)
    rules = zip(schema.sequence_slots, schema.sequences.values(), strict=True)
    columns |= {slot: rule.column for slot, rule in rules}
    return columns | {
        c.slot: c.name for c in schema.columns if (c.side, c.origin) == ("item", "log")
    }


def request_segments(raw: pa.Table, encoder: Encoder) -> Segments:
    schema = encoder.schema
    rows = parse_columns(raw, schema, row_names(schema))
    if schema.prepared:
        nothing = np.zeros(len(rows), np.int64)
        return encoder.segments(with_columns(rows, {"user_key": nothing, "time": nothing}), [])
    owners, events = _events(raw, schema)
    return encoder.segments(with_columns(rows, {"user_key": owners}), encoder.pasts(events))


def _events(raw: pa.Table, schema: Schema) -> tuple[np.ndarray, pa.Table]:
    """Which history each row has, and the events of the distinct histories, sorted as a log's."""
    columns = event_columns(schema)
    cells = {name: cells_of(raw, f"hist_{name}") for name in columns.values()}
    hashes = mix(*map(hash_column, cells.values()))
    _, examples, owners = np.unique(hashes, return_index=True, return_inverse=True)
    histories = {name: lists.split(column.take(examples), None) for name, column in cells.items()}
    for name, history in histories.items():
        if (history.lengths != histories[schema.item].lengths).any():
            raise BadInput(f"hist_{name} and hist_{schema.item} differ in length.")

    flat = pa.table({name: history.values for name, history in histories.items()})
    events = parse_columns(flat, schema, columns)
    users = histories[schema.item].rows
    events = with_columns(events, {"user_key": users, "item_key": hash_column(events["item"])})
    order = np.lexsort([tie_breaker(events, schema), events["time"].to_numpy(), users])
    return owners, events.take(order)
