"""One file of a log as canonical rows, less those that cannot be used, which are counted."""

import re
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data import values
from recsys_core.data.files.rows import Chunk, Rows, at_its_line
from recsys_core.data.lists import flags
from recsys_core.data.names import position
from recsys_core.data.parsing import canonical_names, cells_of, parse_columns
from recsys_core.data.schema import Schema

CUT_OFF = "cut-off last line"


def clean_rows(rows: Rows, schema: Schema, dropped: Counter[str]) -> Iterator[pa.Table]:
    """Yield the rows that are kept, and add the others to `dropped` by reason."""
    rows.require(schema.required_columns)
    previous = None
    for chunk in rows.chunks:
        chunk = _without_headers(chunk, schema, dropped)
        if chunk.unfinished and _is_cut_off(chunk, previous, schema):
            dropped[CUT_OFF] += 1
            continue
        with at_its_line(chunk, rows.unit):
            yield _complete_rows(chunk, schema, dropped)
        previous = chunk


def _without_headers(chunk: Chunk, schema: Schema, dropped: Counter[str]) -> Chunk:
    """Files that were joined end to end repeat their header."""
    items = cells_of(chunk.holding([schema.item]), schema.item)
    if not pa.types.is_string(items.type) or not pc.ascii_is_decimal(items).false_count:
        return chunk
    spelling = chunk.cells.column_names[position(schema.item, chunk.cells.column_names) or 0]
    header = pc.equal(pc.utf8_lower(pc.utf8_trim(items, " \ufeff")), spelling.lower())
    if not header.true_count:
        return chunk
    dropped["repeated header"] += header.true_count
    keep = ~flags(header.fill_null(False))
    return Chunk(chunk.cells.filter(keep), chunk.lines[keep])


def _complete_rows(chunk: Chunk, schema: Schema, dropped: Counter[str]) -> pa.Table:
    raw = chunk.holding(schema.log_columns)
    parsed = parse_columns(raw, schema, canonical_names(schema))
    keep = None
    for reason, lacking in _lacks(raw, parsed, schema):
        lacking = lacking if keep is None else pc.and_(lacking, keep)
        if count := lacking.true_count:
            dropped[reason] += count
            keep = pc.invert(lacking) if keep is None else pc.and_not(keep, lacking)
    return parsed if keep is None else parsed.filter(keep)


def _lacks(raw: pa.Table, parsed: pa.Table, schema: Schema) -> Iterator[tuple[str, pa.Array]]:
    """Each reason to drop a row, with the rows that it fits. A row counts under its first."""
    for name in ("user", "item", "time", "label"):
        if name in parsed.column_names and parsed[name].null_count:
            lacking = values.plain(parsed[name]).is_null()
            if name == "time" and schema.time:
                yield "no time", values.text(cells_of(raw, schema.time)).is_null()
            yield "impossible time" if name == "time" else f"no {name}", lacking


def _is_cut_off(last: Chunk, previous: Chunk | None, schema: Schema) -> bool:
    """Many whole files lack a final line break, so the last cell must show the damage itself."""
    lacks: Counter[str] = Counter()
    try:
        _complete_rows(last, schema, lacks)
    except values.BadValue:
        return True
    if not last.cells.columns[-1][0].is_valid:
        return True
    if not schema.time or position(schema.time, last.cells.column_names[-1:]) is None:
        return bool(lacks) and not last.cells.columns[-1][0].as_py()
    if lacks.keys() & {"no time", "impossible time"}:
        return True
    return previous is not None and _is_part_of_a_date(last, previous)


def _is_part_of_a_date(last: Chunk, previous: Chunk) -> bool:
    """`2024-01-1` is a date, but among dates like `2024-01-17 10:30` it is the start of one."""
    cells = (chunk.cells.columns[-1][-1000:].drop_null().to_pylist() for chunk in (last, previous))
    (shape,), earlier = ([re.sub(r"\d", "0", cell.strip()) for cell in some] for some in cells)
    is_number = not shape.strip("0.,")
    return not is_number and shape not in earlier and any(e.startswith(shape) for e in earlier)
