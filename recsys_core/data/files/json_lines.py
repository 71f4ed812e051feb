"""JSON Lines: one object per line."""

import io
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from recsys_core.data.files import rows
from recsys_core.data.files.rows import Chunk, Rows
from recsys_core.errors import BadInput

# Numbers stay text, so that no id passes through a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_json_lines(stream: TextIO, start: str) -> Rows:
    """The columns are the keys of the first block. Any row may leave some of them out."""
    chunks = _chunks(stream, start + rows.read_block(stream, start.count("\n") + 1, rows.BLOCK))
    first = next(chunks)
    return Rows(tuple(first.cells.column_names), chain([first], chunks))


def _chunks(stream: TextIO, block: str) -> Iterator[Chunk]:
    line = 1
    while block := block or rows.read_block(stream, line, rows.BLOCK):
        end = block.rfind("\n") + 1
        if not end:
            yield from _last_line(block, line)
            return
        count = block.count("\n")
        cells = _regular(block[:end])
        if cells is not None and len(cells) == count:
            yield Chunk(cells, np.arange(line, line + count))
        else:
            yield _irregular(block[:end], line)
        block, line = block[end:], line + count


def _regular(block: str) -> pa.Table | None:
    """By Arrow, where every key keeps one type and no value loses anything by it."""
    data = block.encode()
    try:
        first = json.loads(block[: block.index("\n")])
        rows.check_width(len(first))
        texts = pa.schema((key, pa.string()) for key in first if isinstance(first[key], str))
        cells = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=texts),
        )
    except (ValueError, TypeError, RecursionError):
        return None
    return cells if all(_is_exact(column.combine_chunks()) for column in cells.columns) else None


def _is_exact(cells: pa.Array) -> bool:
    if pa.types.is_list(cells.type):
        return _is_exact(cells.flatten())
    if pa.types.is_floating(cells.type):
        return not pc.greater_equal(pc.abs(cells), 2.0**53).true_count
    return not pa.types.is_timestamp(cells.type)


def _irregular(block: str, first_line: int) -> Chunk:
    numbered = enumerate(io.StringIO(block), first_line)
    records = {line: _record(text, line) for line, text in numbered if text.strip()}
    keys = dict.fromkeys(key for record in records.values() for key in record)
    rows.check_width(len(keys))
    cells = {key: _column([record.get(key) for record in records.values()]) for key in keys}
    lines = np.array(list(records), int)
    return Chunk(pa.table(cells or {"": pa.nulls(len(lines))}), lines)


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


def _last_line(text: str, line: int) -> Iterator[Chunk]:
    try:
        yield _irregular(text, line)
    except BadInput:
        if line == 1:
            raise
        yield Chunk(pa.table({"": pa.nulls(1)}), np.array([line]), unfinished=True)
