"""Python's own values, from a pandas frame or from JSON, as Arrow columns that lose no id."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data import names, values
from recsys_core.data.files.rows import check_width
from recsys_core.data.ragged import offsets_of
from recsys_core.errors import BadInput

Record = Mapping[str, Any]

_LISTS = (list, tuple, np.ndarray)
_DEEPEST = 2
"""A history of multi-valued cells is a list of lists."""


def from_columns(
    columns: Iterable[tuple[Any, Collection[Any]]], rows: int, wanted: Collection[str]
) -> pa.Table:
    """Other columns than the wanted ones stay blank, and are there for messages to name."""
    needed, blank = set(map(names.folded, wanted)), pa.nulls(rows)
    headers, arrays = [], []
    for name, cells in columns:
        headers.append(name := str(name))
        check_width(len(headers))
        if len(cells) != rows:
            raise BadInput(f"column {name!r:.40} has {len(cells):,} values for {rows:,} rows")
        with values.in_column(name):
            arrays.append(_array(cells) if names.folded(name) in needed else blank)
    return pa.table(arrays or [blank], names=headers or [""])  # no columns would mean no rows


def from_records(records: Sequence[Record], wanted: Collection[str]) -> pa.Table:
    """A record that lacks a wanted key is refused: a value that is not known is spelt as null."""
    needed, unread = set(map(names.folded, wanted)), range(len(records))
    columns = (
        (key, _under(key, records) if names.folded(str(key)) in needed else unread)
        for key in dict.fromkeys(chain.from_iterable(records))
    )
    return from_columns(columns, len(records), wanted)


def _under(key: str, records: Sequence[Record]) -> list[Any]:
    try:
        return [record[key] for record in records]
    except KeyError:
        row = next(row for row, record in enumerate(records) if key not in record)
        raise BadInput(f"row {row:,}: {names.missing(key, list(records[row]))}") from None


def _array(cells: Collection[Any]) -> pa.Array:
    try:
        array = values.plain(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError):
        return _spelt(list(cells), _DEEPEST)
    return array if _is_faithful(array, _DEEPEST) else _spelt(list(cells), _DEEPEST)


def _is_faithful(array: pa.Array, depth: int) -> bool:
    if pa.types.is_nested(array.type):
        is_list = hasattr(array, "value_lengths")
        return is_list and depth > 0 and _is_faithful(array.flatten(), depth - 1)
    # Among datetimes, Arrow takes a number for microseconds, which puts an epoch time in 1970.
    return not pa.types.is_timestamp(array.type) or not pc.equal(pc.year(array), 1970).true_count


def _spelt(cells: list[Any], depth: int) -> pa.Array:
    """Cells of mixed types as text, which every parser reads."""
    if depth == 0 or not any(isinstance(cell, _LISTS) for cell in cells):
        return pa.array([_text(cell, row) for row, cell in enumerate(cells)], pa.string())
    lists = [_list(cell, row) for row, cell in enumerate(cells)]
    offsets = offsets_of(np.array([len(cell) for cell in lists]))
    try:
        return pa.ListArray.from_arrays(offsets, _spelt([*chain.from_iterable(lists)], depth - 1))
    except values.BadValue as error:
        error.row = int(offsets.searchsorted(error.row, side="right")) - 1
        raise


def _list(cell: Any, row: int) -> Collection[Any]:
    if isinstance(cell, _LISTS):
        return cell
    if _text(cell, row):
        raise _bad(row, f"{cell!r:.80} is no list, as the cells beside it are")
    return ()


def _text(cell: Any, row: int) -> str | None:
    if not pd.api.types.is_scalar(cell):
        raise _bad(row, f"{cell!r:.80} is neither one number nor one piece of text")
    if pd.isna(cell):
        return None
    # With an exponent, the parser of ids knows it for a rounded one.
    rounded = isinstance(cell, float | np.floating) and abs(float(cell)) >= 2**53
    return f"{cell:.16e}" if rounded else str(cell)


def _bad(row: int, message: str) -> values.BadValue:
    error = values.BadValue(message)
    error.row = row
    return error
