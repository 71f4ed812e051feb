"""From a table under the user's column names to canonical columns, for training and scoring."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data import lists, names, values
from recsys_core.data.lists import Lists
from recsys_core.data.schema import Column, Schema
from recsys_core.data.times import Clock, parse_times
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Feature

Parser = Callable[[pa.Array], pa.Array]

_PADDING = ("0", None)


def canonical_names(schema: Schema) -> list[str]:
    """Every column that a parsed log has."""
    return [*_parsers(schema), *(["label"] if not schema.label else []), *_histories(schema)]


def parse_columns(raw: pa.Table, schema: Schema, wanted: Collection[str]) -> pa.Table:
    """The wanted canonical columns of the same rows, null where a cell is blank."""
    parsers, histories = _parsers(schema), _histories(schema)
    parsed = {}
    for name in wanted:
        if name in histories:
            parsed[name] = _history(raw, schema, histories[name])
        elif name == "label" and not schema.label:
            parsed[name] = pa.array(np.ones(len(raw), np.int8))
        else:
            parsed[name] = parse_column(raw, *parsers[name])
    return pa.table(parsed)


def parse_column(raw: pa.Table, column: str, parse: Parser) -> pa.Array:
    with values.in_column(column):
        return parse(cells_of(raw, column))


def cells_of(raw: pa.Table, column: str) -> pa.Array:
    at = names.position(column, raw.column_names)
    if at is None:
        raise BadInput(names.missing(column, raw.column_names))
    return values.plain(raw.column(at))


def feature_parser(feature: Feature) -> Parser:
    if feature.kind == "dense":
        return partial(lists.vectors, dimension=feature.dimension, separator=feature.separator)
    if feature.kind == "multi":
        return partial(lists.id_lists, separator=feature.separator)
    return values.ids


def _parsers(schema: Schema) -> dict[str, tuple[str, Parser]]:
    """For each canonical column, the user's column that it comes from and how."""
    parsers: dict[str, tuple[str, Parser]] = {}
    if schema.user:
        parsers["user"] = schema.user, values.ids
    parsers["item"] = schema.item, values.ids
    if schema.time:
        parsers["time"] = schema.time, partial(parse_times, clock=schema.clock or Clock())
    if label := schema.label:
        parsers["label"] = label.column, lambda cells: values.matches(cells, label).cast(pa.int8())
        parsers["outcome"] = label.column, partial(values.outcomes, rule=label)
    for number, rule in enumerate(schema.sequences.values()):
        belongs = partial(values.matches, rule=rule)
        parsers[f"sequence_{number}"] = rule.column, partial(_or_false, belongs)
    for column in schema.columns:
        if column.origin == "log":
            parsers[column.slot] = column.name, feature_parser(column.feature)
    return parsers


def _or_false(parse: Parser, cells: pa.Array) -> pa.Array:
    return parse(cells).fill_null(False)


def _histories(schema: Schema) -> dict[str, int]:
    return {f"history_{number}": number for number in range(len(schema.history))}


def _history(raw: pa.Table, schema: Schema, number: int) -> pa.Array:
    name = schema.history[number]
    with values.in_column(name):
        padded = lists.split(cells_of(raw, name), schema.history_separator).parsed(values.ids)
    real = _inside_padding(padded)
    items = padded.kept(real)
    fields = {"item": items.values}
    for column in schema.columns:
        if column.side == "item" and column.feature.history:
            beside = partial(_parallel, column, schema.history_separator, padded, real)
            fields[column.slot] = parse_column(raw, column.feature.history[number], beside)
    events = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return Lists(events, items.lengths).to_arrow(empty_as_null=False)


def _parallel(
    column: Column, separator: str | None, items: Lists, real: np.ndarray, cells: pa.Array
) -> pa.Array:
    """A feature's value for each real item. It is padded as the items are, or in its own way."""
    marks = lists.MARKS.replace(column.feature.separator or "", "") or lists.MARKS
    found = lists.split(cells, separator, marks)
    alike = found.lengths == items.lengths
    keep = np.ones(len(found.values), bool)
    if not alike.all() and not pa.types.is_nested(found.values.type):
        keep = _inside_padding(found.parsed(values.ids))
    keep[alike[found.rows]] = real[alike[items.rows]]
    found = found.kept(keep)
    values.refuse(
        cells,
        found.lengths != items.kept(real).lengths,
        "is not as long as the history of items; check the row, or set data.history_separator",
    )
    return found.parsed(feature_parser(column.feature)).values


def _inside_padding(history: Lists) -> np.ndarray:
    """Which ids are real. A 0 between two other ids is an id, and a blank never is."""
    solid = ~lists.flags(pc.is_in(history.values, values.word_array(_PADDING)))
    if solid.all():
        return solid
    seen = np.concatenate([[0], np.cumsum(solid)])
    at_edges, rows = seen[history.offsets], history.rows
    inside = (seen[1:] > at_edges[rows]) & (seen[:-1] < at_edges[rows + 1])
    return inside & lists.flags(history.values.is_valid())
