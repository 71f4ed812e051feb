"""JSON Lines: one object per line."""

import io
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from recsys_core.data.files import rows
from recsys_core.data.files.rows import Chunk, Rows
from recsys_core.data.names import folded
from recsys_core.errors import BadInput

# Numbers stay text, so that no id passes through a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_json_lines(stream: TextIO, start: str, expected: Collection[str]) -> Rows:
    """The columns are the keys of the first lines, and any expected ones that soon follow."""
    start += rows.read_block(stream, start.count("\n") + 1, rows.BLOCK)
    keys = _keys(_head(start))
    chunks = _chunks(stream, start, {folded(name) for name in expected or keys})
    first = next(chunks)
    return Rows(
        tuple(dict.fromkeys([*keys, *filter(None, first.cells.column_names)])),
        chain([first], chunks),
    )


def _chunks(stream: TextIO, block: str, wanted: set[str]) -> Iterator[Chunk]:
    line = 1
    while block := block or rows.read_block(stream, line, rows.BLOCK):
        end = block.rfind("\n") + 1
        if not end:
            yield _last_line(block, line, wanted)
            return
        count = block.count("\n")
        cells = _regular(block[:end], wanted)
        if cells is not None and len(cells) == count:
            yield Chunk(cells, np.arange(line, line + count))
        else:
            yield _irregular(block[:end], line, wanted)
        block, line = block[end:], line + count


def _head(block: str) -> list[dict[str, Any]]:
    """The objects among the first lines. What is wrong with a line is reported later."""
    records = []
    for text in block.split("\n", rows.HEAD)[: rows.HEAD]:
        with suppress(ValueError, RecursionError):
            records.append(json.loads(text))
    return [record for record in records if isinstance(record, dict)]


def _keys(records: Iterable[dict[str, Any]]) -> list[str]:
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows.check_width(len(keys))
    return keys


def _regular(block: str, wanted: set[str]) -> pa.Table | None:
    """By Arrow, where the first lines show each key's type and no value loses anything by it."""
    head, data = _head(block), block.encode()
    keys = [key for key in _keys(head) if folded(key) in wanted]
    if len(keys) != len(wanted):
        return None
    try:
        types = pa.schema((key, pa.infer_type([row.get(key) for row in head])) for key in keys)
        cells = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=types, unexpected_field_behavior="ignore"),
        )
    except (pa.ArrowException, UnicodeError):
        return None
    return cells if all(_is_exact(column.combine_chunks()) for column in cells.columns) else None


def _is_exact(cells: pa.Array) -> bool:
    if pa.types.is_list(cells.type):
        return _is_exact(cells.flatten())
    return cells.type != pa.float64() or not pc.greater_equal(pc.abs(cells), 2.0**53).true_count


def _irregular(block: str, first_line: int, wanted: set[str]) -> Chunk:
    numbered = enumerate(io.StringIO(block), first_line)
    records = {line: _record(text, line) for line, text in numbered if text.strip()}
    keys = [key for key in _keys(records.values()) if folded(key) in wanted]
    cells = {key: _column([record.get(key) for record in records.values()]) for key in keys}
    return Chunk(pa.table(cells or {"": pa.nulls(len(records))}), np.array(list(records), int))


def _record(text: str, line: int) -> dict[str, Any]:
    try:
        record = _DECODER.decode(text)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise BadInput(f"line {line:,} is not one JSON object; write one whole object per line")
    return record


def _column(cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        spelt = [cell if isinstance(cell, str) else json.dumps(cell) for cell in cells]
        return pa.array(spelt, pa.string())


def _last_line(text: str, line: int, wanted: set[str]) -> Chunk:
    try:
        return _irregular(text, line, wanted)
    except BadInput:
        if line == 1:
            raise
        return Chunk(pa.table({"": pa.nulls(1)}), np.array([line]), unfinished=True)
