"""The first half of ingestion: the log as sorted parts, each event marked with its split."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.data.counters import Periods
from recsys_core.data.events import partition, with_columns
from recsys_core.data.log import Log
from recsys_core.data.splitting import Splitter
from recsys_core.errors import BadInput
from recsys_core.recipe import Recipe
from recsys_core.recipe.section import microseconds

EVENTS_PER_PART = 1_000_000


@dataclass(frozen=True)
class Parts:
    """Parquet files of whole users' events, with the columns `split` and `period`."""

    folder: Path
    count: int

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.read, range(self.count))

    def path(self, part: int) -> Path:
        return self.folder / f"{part:05}.parquet"

    def read(self, part: int) -> pa.Table:
        with pq.ParquetFile(self.path(part)) as file:
            return file.read()

    def write(self, part: int, events: pa.Table) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(events, self.path(part), compression="zstd", write_statistics=False)

    def only(self, split: int) -> Iterator[pa.Table]:
        return (of_split(events, split) for events in self)


def of_split(events: pa.Table, split: int) -> pa.Table:
    return events.filter(events["split"].to_numpy() == split)


def arrange(log: Log, recipe: Recipe, folder: Path) -> tuple[Parts, int]:
    """Write the parts under `folder`. Also returns how many events `data.window` left out."""
    times = _times(log)
    read = len(times)
    if not read:
        dropped = ", ".join(f"{count:,} with {why}" for why, count in log.dropped.items() if count)
        raise BadInput(
            f"data.path holds no usable row{f' (dropped {dropped})' if dropped else ''}."
        )
    since = None
    if recipe.data.window:
        since = int(times.max()) - microseconds(recipe.data.window)
        times = times[times >= since]

    splitter = Splitter.fit(recipe, times)
    periods = Periods(None)
    if splitter.by == "time" and times.min() < splitter.valid_from:
        periods = Periods.of(times[times < splitter.valid_from])
    parts = Parts(folder, math.ceil(len(times) / EVENTS_PER_PART))
    folder.mkdir(parents=True)
    for part, events in enumerate(partition(log, parts.count, folder, since)):
        marks = {"split": splitter(events), "period": periods(events)}
        events = with_columns(events, marks)
        # Only a split by rows may depend on the order of the file.
        parts.write(part, events if splitter.by == "rows" else events.drop_columns("position"))
    return parts, read - len(times)


def _times(log: Log) -> np.ndarray:
    times = [np.zeros(0, np.int64)]
    for path in log.files:
        with pq.ParquetFile(path) as file:
            if log.schema.time:
                times.append(file.read(["time"])["time"].to_numpy())
            else:
                times.append(np.zeros(file.metadata.num_rows, np.int64))
    return np.concatenate(times)
