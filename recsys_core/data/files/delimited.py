"""CSV and its relatives.

Arrow parses a block in which every line is one regular row. Any other block goes row by row
through the `csv` module, which can tell a cell with line breaks from a quote left open.
"""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from recsys_core.data.files import rows
from recsys_core.data.files.dialects import Dialect, find_dialect
from recsys_core.data.files.rows import Chunk, Rows
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Source

_MOST_NOTES = 20  # lines of one cell, such as a total, which are dropped for what they lack


def read_delimited(stream: TextIO, start: str, source: Source, expected: Collection[str]) -> Rows:
    """`start` is the text that has been read from the stream already."""
    head = list(islice(io.StringIO(start), rows.HEAD))
    dialect = find_dialect(head, source, expected)
    if source.columns:
        return Rows(source.columns, _chunks(stream, start, 1, dialect, source.columns))
    at = rows.header_row([dialect.cells(line) for line in head], expected)
    columns = tuple(name.strip() for name in dialect.cells(head[at]))
    rest = start[sum(map(len, head[: at + 1])) :]
    return Rows(columns, _chunks(stream, rest, at + 2, dialect, columns))


def _chunks(
    stream: TextIO, block: str, line: int, dialect: Dialect, columns: tuple[str, ...]
) -> Iterator[Chunk]:
    while block := block or rows.read_block(stream, line, rows.BLOCK):
        end = block.rfind("\n") + 1
        if not end:
            yield from _last_line(block, line, dialect, columns)
            return
        if (cells := _regular(block[:end], dialect, columns)) is not None:
            yield _without_blanks(Chunk(cells, np.arange(line, line + len(cells))))
            block, line = block[end:], line + len(cells)
        else:
            chunk, block, line = _irregular(stream, block, line, dialect, columns)
            yield chunk


def _regular(block: str, dialect: Dialect, columns: tuple[str, ...]) -> pa.Table | None:
    last_line = block[block.rfind("\n", 0, -1) + 1 :]
    if last_line.count('"') % 2:
        return None
    data, places = dialect.marked(block).encode(), [str(at) for at in range(len(columns))]
    line_breaks = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if line_breaks * len(columns) > 2 * len(data):
        return None  # mostly blank lines, each of which Arrow would fill with empty cells
    try:
        cells = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=places, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=dialect.mark, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(cells) != line_breaks or (' "' in block and _has_spaced_quotes(cells)):
        return None
    return cells.rename_columns(columns)


def _has_spaced_quotes(cells: pa.Table) -> bool:
    """Arrow takes a quote that follows a space for part of the cell."""
    return any(pc.any(pc.match_substring_regex(each, '^ +"')).as_py() for each in cells.columns)


def _without_blanks(chunk: Chunk) -> Chunk:
    blank = np.ones(len(chunk.lines), bool)
    for column in chunk.cells.columns:
        blank &= pc.binary_length(pc.ascii_trim_whitespace(column)).to_numpy() == 0
        if not blank.any():
            return chunk
    return Chunk(chunk.cells.filter(~blank), chunk.lines[~blank])


def _irregular(
    stream: TextIO, block: str, line: int, dialect: Dialect, columns: tuple[str, ...]
) -> tuple[Chunk, str, int]:
    """The block's rows, the text left over, and that text's first line number."""
    end = block.rfind("\n") + 1
    text = io.StringIO(block + rows.read_block(stream, line + block.count("\n"), rows.MAX_LINE))
    found, starts, notes = [], [], 0
    while text.tell() < end:
        row, spanned = _next_row(text, dialect, len(columns), line)
        if "".join(row).strip():
            notes += len(row) == 1
            if len(row) > 1 or notes > _MOST_NOTES:
                _check_row(row, line, dialect, columns)
            found.append(row[: len(columns)])
            starts.append(line)
        line += spanned
    return Chunk(rows.text_table(found, columns), np.array(starts, int)), text.read(), line


def _next_row(text: io.StringIO, dialect: Dialect, width: int, line: int) -> tuple[list[str], int]:
    """A row's cells, and the number of lines that it spans."""
    first = text.readline()
    row = dialect.cells(first)
    if not row or not row[-1].endswith("\n"):
        return row, 1
    after_first = text.tell()
    lines = map(dialect.marked, chain([first], text))
    reader = csv.reader(lines, delimiter=dialect.mark, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        text.seek(after_first)
    if len(row := dialect.cells(first, quoted=False)) != width:
        raise BadInput(f"line {line:,} opens a quote that is never closed; close it")
    return row, 1


def _check_row(row: list[str], line: int, dialect: Dialect, columns: tuple[str, ...]) -> None:
    if len(row) < len(columns) or rows.filled(row[len(columns) :]):
        raise BadInput(
            f"line {line:,} has {len(row):,} cells between {dialect.separator!r} where "
            f"{len(columns):,} are expected; mend it, or set `separator` or `columns` in the recipe"
        )


def _last_line(text: str, line: int, dialect: Dialect, columns: tuple[str, ...]) -> Iterator[Chunk]:
    row = dialect.cells(text + "\n")
    if rows.filled(row):
        whole = len(row) >= len(columns) and not row[-1].endswith("\n")
        if whole:
            _check_row(row, line, dialect, columns)
        cells = rows.text_table([row if whole else []], columns)
        yield Chunk(cells, np.array([line]), unfinished=True)
