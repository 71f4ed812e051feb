"""A finished dataset on disk, and the segments that it gives to training and evaluation.

manifest.json             format version, digests, overview, row counts
encoder/                  vocabularies, scalers and the item and user tables
counters.safetensors      item counters by period
events/N.parquet          the parsed log, in parts that hold whole users
train|valid|test/N.parquet    padded segments
valid-rows|test-rows/N.parquet    held-out rows as parsed, sampled negatives among them
donors.parquet            what training negatives are drawn from, in a log of positives
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from recsys_core.data.arranging import Parts
from recsys_core.data.bans import Ban
from recsys_core.data.counters import Counters
from recsys_core.data.encoder import Encoder
from recsys_core.data.negatives import HELD_OUT_DRAW, Sampler, with_negatives
from recsys_core.data.overview import Overview
from recsys_core.data.ragged import Arrays
from recsys_core.data.segments import Segments
from recsys_core.data.splitting import TRAIN
from recsys_core.data.storage import read_segments
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Negatives

FORMAT = 1

_REPEATING = 0.01
"""Users repeat items in a log where more than this share of the events do."""


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    key: str
    data_digest: str
    overview: Overview
    negatives: Negatives | None
    parts: int
    rows: dict[str, int]


@dataclass(frozen=True)
class Dataset:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path | str) -> Self:
        stored = json.loads(Path(path, "manifest.json").read_bytes())
        if stored["format"] != FORMAT:
            raise BadInput(f"{path} has dataset format {stored['format']}; this reads {FORMAT}.")
        return cls(Path(path), Manifest.model_validate(stored))

    def __reduce__(self) -> tuple[type[Self], tuple[Path, Manifest]]:
        """Another process is sent the reference, and none of what has been read."""
        return type(self), (self.path, self.manifest)

    @property
    def key(self) -> str:
        return self.manifest.key

    @property
    def data_digest(self) -> str:
        return self.manifest.data_digest

    @property
    def overview(self) -> Overview:
        return self.manifest.overview

    @property
    def rows(self) -> dict[str, int]:
        """Samples in each split, sampled negatives included."""
        return self.manifest.rows

    @property
    def sampled(self) -> bool:
        return self.manifest.negatives is not None

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.load(self.path / "encoder")

    @cached_property
    def counters(self) -> Counters:
        return Counters.load(self.path / "counters.safetensors")

    def parts(self, name: str) -> Parts:
        return Parts(self.path / name, self.manifest.parts)

    def held_out_rows(self, split: str) -> pa.Table:
        """A held-out split's parsed rows, in the order that all its scores have."""
        return pa.concat_tables(self.parts(f"{split}-rows"))

    def held_out(self, split: str) -> Iterator[Segments]:
        """Its segments, part by part, without counters: those belong to the model that scores."""
        return (read_segments(self.parts(split).path(p)) for p in range(self.manifest.parts))

    def training(self, seed: int, epoch: int) -> Iterator[Segments]:
        """One epoch's segments, shuffled, part by part, with that epoch's negatives."""
        random = np.random.default_rng([seed, epoch])
        for part in random.permutation(self.manifest.parts):
            segments, ban = self._only_part if self.manifest.parts == 1 else self._load(part)
            segments = segments.take(random.permutation(len(segments)))
            if ban is not None:
                draw = int(random.integers(HELD_OUT_DRAW + 1, 2**62))
                donors = self.sampler.draw(segments.rows.values, ban, draw)
                segments = with_negatives(segments, donors, self.donor_items)
            yield self.counters.attach(segments)

    @cached_property
    def sampler(self) -> Sampler:
        assert self.manifest.negatives is not None
        donors = pq.ParquetFile(self.path / "donors.parquet").read()
        return Sampler.of(donors, TRAIN, self.manifest.negatives, self.overview.split_by == "time")

    @cached_property
    def donor_items(self) -> Arrays:
        return self.encoder.encode_events(self.sampler.donors)

    def ban(self, events: pa.Table) -> Ban:
        repeats = (self.overview.repeat_share or 0) > _REPEATING
        return Ban.of(events, self.encoder.schema, repeats)

    @cached_property
    def _only_part(self) -> tuple[Segments, Ban | None]:
        return self._load(0)

    def _load(self, part: int) -> tuple[Segments, Ban | None]:
        ban = self.ban(self.parts("events").read(part)) if self.sampled else None
        return read_segments(self.parts("train").path(part)), ban
