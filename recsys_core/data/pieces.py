"""A parsed log in pieces of about one size, however large or small its files are."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_PIECE_ROWS = 1_000_000


@dataclass(frozen=True)
class Piece:
    number: int
    groups: list[tuple[Path, list[int]]]
    """Consecutive row groups, with their files."""

    def read(self, columns: list[str] | None = None) -> pa.Table:
        tables = []
        for path, groups in self.groups:
            with pq.ParquetFile(path) as file:
                tables.append(file.read_row_groups(groups, columns))
        return pa.concat_tables(tables)


def pieces_of(files: Iterable[Path]) -> list[Piece]:
    pieces: list[Piece] = []
    room = 0
    for path in files:
        footer = pq.read_metadata(path)
        for group in range(footer.num_row_groups):
            rows = footer.row_group(group).num_rows
            if rows > room:
                pieces.append(Piece(len(pieces), []))
                room = _PIECE_ROWS
            if group == 0 or not pieces[-1].groups:
                pieces[-1].groups.append((path, []))
            pieces[-1].groups[-1][1].append(group)
            room -= rows
    return pieces
