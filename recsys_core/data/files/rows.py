"""What every format's reader yields, and what they share."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import TextIO

import numpy as np
import pyarrow as pa

from recsys_core.data.names import folded, missing, position
from recsys_core.data.values import BadValue
from recsys_core.errors import BadInput

MAX_COLUMNS = 10_000
MAX_LINE = 4_000_000
"""In characters."""
BLOCK = 4_000_000
"""About how many characters are parsed at once."""
START = 200_000
"""How many characters are looked at to tell the form of a text file."""
HEAD = 100
"""The header is among this many first rows."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file."""

    cells: pa.Table
    lines: np.ndarray  # where each row starts, counting from 1
    unfinished: bool = False  # one last row with no line break after it, so perhaps cut off

    def holding(self, columns: Collection[str]) -> pa.Table:
        """The cells, with a blank column for each of these that they lack."""
        cells = self.cells
        for name in columns:
            if position(name, cells.column_names) is None:
                cells = cells.append_column(name, pa.nulls(len(cells)))
        return cells


@dataclass(frozen=True)
class Rows:
    """An open file. One that is empty has no columns."""

    columns: tuple[str, ...]
    chunks: Iterator[Chunk]
    unit: str = "line"  # what its messages call a row

    def __post_init__(self) -> None:
        check_width(len(self.columns))

    def require(self, columns: Collection[str]) -> None:
        for name in columns if self.columns else ():
            if position(name, self.columns) is None:
                raise BadInput(
                    f"{missing(name, self.columns)}; correct the recipe, "
                    "or list its `columns` if the file has no header"
                )


@contextmanager
def at_its_line(chunk: Chunk, unit: str) -> Iterator[None]:
    """Name the line in an error about one of the chunk's cells."""
    try:
        yield
    except BadValue as error:
        raise BadInput(f"{unit} {chunk.lines[error.row]:,}, {error}") from None


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise BadInput(f"{width:,} columns are past the limit of {MAX_COLUMNS:,}")


def read_block(stream: TextIO, line: int, size: int) -> str:
    """About `size` characters in whole lines, the first of which is number `line`."""
    block = stream.read(size)
    block += stream.readline(MAX_LINE + 1)
    if len(block) - block.rfind("\n", 0, -1) - 1 > MAX_LINE:
        line += block.count("\n", 0, -1)
        raise BadInput(f"line {line:,} is longer than the limit of {MAX_LINE:,} characters")
    return block


def text_table(rows: Sequence[Sequence[str | None]], columns: Sequence[str]) -> pa.Table:
    """Rows of any length, cut or filled with nulls to fit the columns."""
    cells = [pa.array(column, pa.string()) for column in zip_longest(*rows)][: len(columns)]
    cells += [pa.nulls(len(rows), pa.string())] * (len(columns) - len(cells))
    return pa.table(cells, names=list(columns))


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def named(row: Sequence[str], expected: Collection[str]) -> int:
    """How many of the expected names the row holds."""
    return len({folded(cell) for cell in row[:MAX_COLUMNS]} & {folded(name) for name in expected})


def header_row(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The row with the most expected names, or else the first that is too full for a title."""
    counts = [named(row, expected) for row in rows] if expected else [0]
    if max(counts):
        return counts.index(max(counts))
    widths = sorted(filter(None, map(filled, rows)))
    usual = widths[len(widths) // 2] if widths else 0
    enough = usual if usual <= 2 else max(3, 0.6 * usual)
    return next(at for at, row in enumerate(rows) if filled(row) >= enough)
