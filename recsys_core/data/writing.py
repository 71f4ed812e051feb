"""The second half of ingestion: each part's events become the segments of the three splits."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recsys_core.data.arranging import of_split
from recsys_core.data.bans import Ban
from recsys_core.data.dataset import Dataset
from recsys_core.data.negatives import HELD_OUT_DRAW, Sampler, collect_donors, with_negative_rows
from recsys_core.data.segments import Segments
from recsys_core.data.splitting import SPLITS, TEST, TRAIN, VALID
from recsys_core.data.spreading import Spread
from recsys_core.data.storage import write_segments
from recsys_core.folders import drafting


def write_splits(dataset: Dataset, group_size: int, spread: Spread) -> dict[str, int]:
    """Finish a dataset that has its events and its encoder. Returns each split's samples."""
    writer, rows = _Writer(dataset, group_size), Counter(dict.fromkeys(SPLITS, 0))
    if dataset.sampled:
        writer.store_donors()
    for counts in spread(writer.write, range(dataset.manifest.parts)):
        rows.update(counts)
    writer.all_donors.unlink(missing_ok=True)
    return dict(rows)


@dataclass(frozen=True)
class _Writer:
    dataset: Dataset
    group_size: int

    @property
    def all_donors(self) -> Path:
        """Those of held-out negatives, which are drawn here and never again."""
        return self.dataset.path / "all-donors.parquet"

    def store_donors(self) -> None:
        dataset, parts = self.dataset, self.dataset.parts("events")
        negatives, training = dataset.manifest.negatives, dataset.path / "donors.parquet"
        assert negatives is not None
        schema, events = dataset.encoder.schema, dataset.overview.events
        for path, source in (training, parts.only(TRAIN)), (self.all_donors, parts):
            donors = collect_donors(source, schema, negatives.sampling, events)
            pq.write_table(donors, path, compression="zstd")

    def write(self, part: int) -> dict[str, int]:
        """Each split's segments are stored by another thread, while the next are worked out."""
        counts, stored = {}, []
        with ThreadPoolExecutor(2) as pool:
            for name, segments, samples in self._splits(part):
                counts[name] = samples
                stored.append(pool.submit(_store, segments, self.dataset.parts(name).path(part)))
        for future in stored:
            future.result()
        return counts

    def _splits(self, part: int) -> Iterator[tuple[str, Segments, int]]:
        """Each with its count of samples."""
        events = self.dataset.parts("events").read(part)
        ban = self.dataset.ban(events) if self.dataset.sampled else None
        yield "train", *self._training(of_split(events, TRAIN), ban)
        encoder, events = self.dataset.encoder, events.drop_columns("period")
        pasts = encoder.pasts(_of_held_out_users(events))
        for split in (VALID, TEST):
            rows, name = _in_file_order(of_split(events, split)), SPLITS[split]
            if ban:
                rows = with_negative_rows(rows, encoder.schema, self._samplers[split], ban)
            self.dataset.parts(f"{name}-rows").write(part, rows)
            yield name, encoder.segments(rows, pasts), len(rows)

    def _training(self, events: pa.Table, ban: Ban | None) -> tuple[Segments, int]:
        encoder = self.dataset.encoder
        segments = encoder.segments(events, encoder.pasts(events), self.group_size)
        if not ban:
            return segments, len(events)
        donors = self.dataset.sampler.draw(segments.rows.values, ban, HELD_OUT_DRAW)
        return segments, len(events) + int((donors >= 0).sum())

    @cached_property
    def _samplers(self) -> dict[int, Sampler]:
        negatives, by_time = (
            self.dataset.manifest.negatives,
            self.dataset.overview.split_by == "time",
        )
        assert negatives is not None
        donors = pq.ParquetFile(self.all_donors).read()
        return {split: Sampler.of(donors, split, negatives, by_time) for split in (VALID, TEST)}


def _store(segments: Segments, path: Path) -> None:
    with drafting(path) as draft:
        write_segments(segments, draft)


def _of_held_out_users(events: pa.Table) -> pa.Table:
    """In a long log, few users have a held-out row, and only their histories are needed."""
    held_out = events["user_key"].filter(events["split"].to_numpy() != TRAIN)
    return events.filter(pc.is_in(events["user_key"], held_out))


def _in_file_order(rows: pa.Table) -> pa.Table:
    return rows.sort_by("position") if "position" in rows.column_names else rows
