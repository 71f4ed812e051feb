"""Scored rows as Parquet or CSV, in a file that appears whole or not at all."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from recsys_core.data.hashing import list_lengths
from recsys_core.data.lists import Lists
from recsys_core.data.values import plain
from recsys_core.errors import BadInput
from recsys_core.folders import drafting
from recsys_core.recipe.urls import is_url, public_url

_FORMULA = r"^(\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r\n])"
_NUMBER = r"^[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?$"


def check_target(target: Path | str) -> None:
    name, path = public_url(str(target)), Path(target)
    if is_url(name) or path.suffix.lower() not in (".parquet", ".csv") or path.is_dir():
        raise BadInput(f"--output: {name} must be a local file that ends in .parquet or .csv.")


def common_layout(layouts: Sequence[pa.Schema]) -> pa.Schema:
    """Every column of any piece. One whose pieces differ in type is text, which rounds no id."""
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for layout in layouts for field in layout):
        kinds.setdefault(field.name, set()).add(field.type)
    return pa.schema((name, _common_type(types)) for name, types in kinds.items())


def conformed(table: pa.Table, layout: pa.Schema) -> pa.Table:
    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name not in table.column_names:
            return pa.nulls(len(table), field.type)
        cells = table[field.name]
        return _as_text(plain(cells)) if field.type == pa.string() else cells.cast(field.type)

    return pa.Table.from_arrays([column(field) for field in layout], schema=layout)


def write(tables: Iterator[pa.Table], target: Path) -> None:
    """Write one table or more, all of one layout."""
    is_csv = target.suffix.lower() == ".csv"
    tables = map(_for_spreadsheets, tables) if is_csv else tables
    first, kind = next(tables), csv.CSVWriter if is_csv else pq.ParquetWriter
    with drafting(target) as draft, kind(str(draft), first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema({"cells": kind}) for kind in types])[0].type
    except pa.ArrowException:
        return pa.string()


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    def column(cells: pa.Array) -> pa.Array:
        return cells if pa.types.is_primitive(cells.type) else _disarmed(_as_text(cells))

    header = _disarmed(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table([column(plain(cells)) for cells in table.columns], names=header)


def _disarmed(cells: pa.Array) -> pa.Array:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    formula = pc.match_substring_regex(cells, _FORMULA)
    if not formula.true_count:
        return cells
    formula = pc.and_not(formula, pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)


def _as_text(cells: pa.Array) -> pa.Array:
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return _as_json(cells)


def _as_json(cells: pa.Array) -> pa.Array:
    """Lists in a form that is read back as the same history."""
    cells = plain(cells)
    if hasattr(cells, "value_lengths"):
        inner = Lists(_as_json(cells.flatten()).fill_null("null"), list_lengths(cells))
        joined = pc.binary_join(inner.to_arrow(empty_as_null=False), ",")
        return pc.if_else(cells.is_valid(), pc.binary_join_element_wise("[", joined, "]", ""), None)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    if not pa.types.is_nested(cells.type):
        distinct = cells.dictionary_encode()
        return _dumped(distinct.dictionary).take(distinct.indices)
    return _dumped(cells)


def _dumped(cells: pa.Array) -> pa.Array:
    spelt = [json.dumps(cell, ensure_ascii=False, default=str) for cell in cells.to_pylist()]
    return pc.if_else(cells.is_valid(), pa.array(spelt, pa.string()), None)
