"""The first half of ingestion: the log as sorted parts, each event marked with its split."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.data.chronology import Chronology
from recsys_core.data.counters import Periods
from recsys_core.data.events import Scattered, scatter_log, with_columns
from recsys_core.data.log import Log
from recsys_core.data.pieces import pieces_of
from recsys_core.data.splitting import Splitter
from recsys_core.data.spreading import Spread
from recsys_core.folders import drafting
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

    def read(self, part: int, columns: list[str] | None = None) -> pa.Table:
        """All the columns, or those of the named ones that there are."""
        with pq.ParquetFile(self.path(part)) as file:
            return file.read(columns)

    def select(self, *columns: str) -> Iterator[pa.Table]:
        return (self.read(part, list(dict.fromkeys(columns))) for part in range(self.count))

    def write(self, part: int, events: pa.Table) -> None:
        with drafting(self.path(part)) as draft:
            pq.write_table(events, draft, compression="zstd", write_statistics=False)

    def only(self, split: int, *columns: str) -> Iterator[pa.Table]:
        """One split's events, with all the columns unless some are named."""
        parts = self.select("split", *columns) if columns else self
        return (of_split(events, split) for events in parts)


def of_split(events: pa.Table, split: int) -> pa.Table:
    return events.filter(events["split"].to_numpy() == split)


def arrange(log: Log, recipe: Recipe, folder: Path, spread: Spread = map) -> tuple[Parts, int]:
    """Write the parts under `folder`. Also returns how many events `data.window` left out."""
    folder.mkdir(parents=True)
    with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name:
        scratch, window = Path(name), recipe.data.window
        read = Chronology.of(pieces_of(log.files), bool(log.schema.time), scratch, spread)
        since = max(read.first, read.last - microseconds(window)) if window else None
        times = read if since is None else read.since(since)

        splitter, periods = Splitter.fit(recipe, times), Periods(None)
        if splitter.by == "time" and (training := times.before(splitter.valid_from)):
            periods = Periods.of(training)
        parts = Parts(folder, math.ceil(len(times) / EVENTS_PER_PART))
        scattered = scatter_log(log, parts.count, scratch, since, spread)
        list(spread(partial(_write_part, scattered, splitter, periods, parts), range(parts.count)))
    return parts, len(read) - len(times)


def _write_part(
    scattered: Scattered, splitter: Splitter, periods: Periods, parts: Parts, part: int
) -> None:
    events = scattered.part(part)
    events = with_columns(events, {"split": splitter(events), "period": periods(events)})
    # Only a split by rows may depend on the order of the file.
    parts.write(part, events if splitter.by == "rows" else events.drop_columns("position"))
