"""xlsx workbooks."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
import openpyxl

from recsys_core.data.files import rows
from recsys_core.data.files.rows import Chunk, Rows
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Source

MAX_UNPACKED = 1_000_000_000
_ROWS_AT_ONCE = 20_000


def read_workbook(stream: BinaryIO, source: Source, expected: Collection[str]) -> Rows:
    try:
        if sum(part.file_size for part in ZipFile(stream).infolist()) > MAX_UNPACKED:
            raise BadInput(
                f"unpacks past a workbook's limit of {MAX_UNPACKED:,} bytes; save it as CSV"
            )
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        heads = {sheet.title: list(islice(_texts(sheet), rows.HEAD)) for sheet in book.worksheets}
    except (KeyError, OSError, NotImplementedError):
        raise BadInput("is a zip archive but no xlsx workbook; unpack it first") from None
    heads = {title: head for title, head in heads.items() if any(map(rows.filled, head))}
    if not heads:
        return Rows((), iter(()))
    title = _choose(heads, source.sheet, expected)
    skipped = 0 if source.columns else rows.header_row(heads[title], expected) + 1
    columns = source.columns or tuple(name.strip() for name in heads[title][skipped - 1])
    body = islice(enumerate(_texts(book[title]), 1), skipped, None)
    return Rows(columns, _chunks(body, columns), unit="row")


def _choose(heads: dict[str, list[list[str]]], sheet: str | None, expected: Collection[str]) -> str:
    """The named sheet, or the one with the most expected columns, or else the fullest."""
    if sheet in heads:
        return str(sheet)
    if not sheet and not expected:
        return max(heads, key=lambda title: rows.filled(list(chain(*heads[title]))))
    counts = {title: max(rows.named(row, expected) for row in heads[title]) for title in heads}
    best = [title for title in heads if counts[title] == max(counts.values())]
    if sheet or len(best) > 1:
        raise BadInput(f"set `sheet` in the recipe to one of {', '.join(map(repr, heads))}")
    return best[0]


def _texts(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some writers state a size that leaves rows out.
    for row in sheet.iter_rows(values_only=True):
        yield ["" if cell is None else str(cell) for cell in row]


def _chunks(body: Iterator[tuple[int, list[str]]], columns: tuple[str, ...]) -> Iterator[Chunk]:
    body = ((line, row) for line, row in body if rows.filled(row))
    while batch := dict(islice(body, _ROWS_AT_ONCE)):
        yield Chunk(rows.text_table(list(batch.values()), columns), np.array(list(batch)))
