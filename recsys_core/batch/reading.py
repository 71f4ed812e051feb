"""The rows to score, read once from any format that a log may have, and set aside in pieces."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pyarrow import feather

from recsys_core.data import names
from recsys_core.data.files.formats import open_rows
from recsys_core.data.files.locating import File
from recsys_core.data.files.rows import Chunk, at_its_line, text_table
from recsys_core.data.requests import input_columns
from recsys_core.data.schema import Schema
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Source

T = TypeVar("T")


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of the input, with all of their columns."""

    path: Path
    layout: pa.Schema
    start: int
    stop: int
    file: str
    unit: str

    def read(self) -> pa.Table:
        return feather.read_table(self.path)

    def parsed(self, parse: Callable[[pa.Table], T]) -> T:
        """An error from `parse` gains the file's name and the line."""
        chunk = Chunk(self.read(), np.load(self.path.with_suffix(".npy")))
        try:
            with at_its_line(chunk, self.unit):
                return parse(chunk.cells)
        except BadInput as error:
            raise BadInput(f"{self.file}: {error}") from None


def set_aside(files: Sequence[File], log: Source, schema: Schema, scratch: Path) -> list[Piece]:
    """A file with no rows gives one empty piece, for the sake of its columns."""
    pieces: list[Piece] = []
    for file in files:
        for chunk, unit in _chunks(file, log, schema):
            path, start = scratch / f"piece-{len(pieces)}.arrow", pieces[-1].stop if pieces else 0
            cells = chunk.cells.rename_columns(_distinct(chunk.cells.column_names))
            feather.write_feather(cells, path, compression="lz4")
            np.save(path.with_suffix(".npy"), chunk.lines)
            pieces.append(Piece(path, cells.schema, start, start + len(cells), file.name, unit))
    return pieces


def _chunks(file: File, log: Source, schema: Schema) -> Iterator[tuple[Chunk, str]]:
    source, columns = _spelling(file, log, schema)
    with open_rows(file, source, [name for name in columns if name]) as rows:
        for name in input_columns(schema):
            names.position(name, columns)  # refuses a name that two columns have
        chunk = None
        for chunk in rows.chunks:
            # A log's half-written last line is dropped. Here every row must get its score.
            if chunk.unfinished and all(cells.null_count for cells in chunk.cells.columns):
                raise BadInput(f"line {chunk.lines[0]:,} is cut off; complete it or remove it")
            lacking = [name for name in columns if name not in chunk.cells.column_names]
            yield Chunk(chunk.holding(lacking), chunk.lines), rows.unit
        if chunk is None:
            yield Chunk(text_table([], columns), np.zeros(0, int)), rows.unit


def _spelling(file: File, log: Source, schema: Schema) -> tuple[Source, tuple[str, ...]]:
    """How a file is read, and its columns: as UTF-8 under a header, or else as the log is."""
    expected, plain = input_columns(schema), Source(path=file.name)
    with suppress(BadInput), open_rows(file, plain, expected) as rows:
        if names.position(schema.item, rows.columns) is not None:
            return plain, rows.columns
    with open_rows(file, log, expected) as rows:
        if names.position(schema.item, rows.columns) is None:
            raise BadInput(names.missing(schema.item, rows.columns))
        return log, rows.columns


def _distinct(columns: Sequence[str]) -> list[str]:
    """A repeated name gains its column's number."""
    first = {name: at for at, name in reversed(list(enumerate(columns)))}
    return [name if first[name] == at else f"{name}_{at + 1}" for at, name in enumerate(columns)]
