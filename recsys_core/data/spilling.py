"""Rows regrouped by user on disk. Any process can write any piece, and then read any part."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from recsys_core.folders import drafting


@dataclass(frozen=True)
class Spill:
    """One Arrow file for each piece of the input, with one batch in it for each part."""

    folder: Path
    pieces: int
    parts: int

    def write(self, piece: int, rows: pa.Table) -> None:
        """The rows must have a `user_key`."""
        part = rows["user_key"].to_numpy() % np.uint64(self.parts)
        part = part.astype(np.min_scalar_type(self.parts))  # NumPy sorts narrow types by radix
        columns = [column.combine_chunks() for column in rows.columns]
        batch = pa.record_batch(columns, rows.schema).take(part.argsort(kind="stable"))
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with (
            drafting(self._path(piece)) as draft,
            pa.ipc.new_file(draft, batch.schema, options=options) as writer,
        ):
            for start, stop in pairwise([0, *np.bincount(part, minlength=self.parts).cumsum()]):
                writer.write_batch(batch.slice(start, stop - start))

    def batches(self, part: int) -> Iterator[pa.RecordBatch]:
        """What each piece gave to the part."""
        options = pa.ipc.IpcReadOptions(use_threads=False)
        for piece in range(self.pieces):
            with pa.OSFile(str(self._path(piece))) as file:
                yield pa.ipc.open_file(file, options=options).get_batch(part)

    def read(self, part: int) -> pa.Table:
        return pa.Table.from_batches(self.batches(part))

    def _path(self, piece: int) -> Path:
        return self.folder / f"{piece:05}.arrow"
