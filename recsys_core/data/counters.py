"""How often each item was shown and liked in training, as numbers that a model can read.

In service these are as old as the last retrain. Training rows must see them that stale too, and
never with their own label counted. So the training events are divided into periods. Under a time
split a row sees the periods before its own; under any other, periods are random sets of users,
and a row sees all but its own. Held-out and served rows see every period.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from safetensors.numpy import load_file, save_file

from recsys_core.data.chronology import Chronology
from recsys_core.data.codecs import FIRST_ID
from recsys_core.data.hashing import mix
from recsys_core.data.ragged import Arrays, Ragged
from recsys_core.data.segments import Segments

COUNTERS = ("shown", "lately", "rate", "value")
PERIODS = 32

_PRIOR_EVENTS = 5
_FOLD_SALT = 2


@dataclass(frozen=True)
class Periods:
    starts: np.ndarray | None
    """Under a time split, when each period after the first begins."""

    @classmethod
    def of(cls, training: Chronology) -> Self:
        levels = np.arange(1, PERIODS) / PERIODS
        return cls(training.at(np.around(levels * (len(training) - 1)).astype(np.int64)))

    def __call__(self, events: pa.Table) -> np.ndarray:
        if self.starts is None:
            return (mix(events["user_key"].to_numpy(), _FOLD_SALT) % PERIODS).astype(np.int8)
        return self.starts.searchsorted(events["time"].to_numpy(), side="right").astype(np.int8)


@dataclass(frozen=True)
class Counters:
    table: np.ndarray
    """[periods + 1, items, counters]. The last entry is what held-out and served rows see."""

    @classmethod
    def fit(cls, training: Iterable[Arrays], items: int, by_time: bool) -> Self:
        sums = np.zeros((3, PERIODS + 1, items), np.float32)
        for rows in training:
            weights = (np.float32(1), rows["label"], rows.get("value", rows["label"]))
            cells = rows["period"].astype(np.int64) * items + rows["item"]
            for total, weight in zip(sums, weights, strict=True):
                np.add.at(total.reshape(-1), cells, np.asarray(weight, np.float32))
        means = sums[1:].sum(axis=(1, 2), dtype=float) / sums[0].sum(dtype=float)
        sums[:, :, :FIRST_ID] = 0

        table = np.zeros((PERIODS + 1, items, len(COUNTERS)), np.float16)
        seen, lately = np.zeros_like(sums[:, 0]), np.zeros(items, np.float32)
        everything = sums.sum(axis=1)
        for period, own in enumerate(sums.swapaxes(0, 1)):
            if not by_time:
                seen = everything - own
            table[period] = _describe(seen, lately, means)
            if by_time and own[0].any():
                seen, lately = seen + own, lately / 2 + own[0]
        return cls(table)

    @property
    def final(self) -> Self:
        return type(self)(self.table[-1:])

    def attach(self, segments: Segments) -> Segments:
        """Give every row and event its item's `counters`, as of its `period` if it has one."""
        return Segments(self._attach(segments.rows), tuple(map(self._attach, segments.histories)))

    def _attach(self, run: Ragged) -> Ragged:
        periods, items, width = self.table.shape
        period = np.asarray(run.values.get("period", periods - 1), np.int64)
        counters = self.table.reshape(-1, width).take(period * items + run.values["item"], axis=0)
        return replace(run, values=run.values | {"counters": counters})

    def save(self, path: Path) -> None:
        save_file({"counters": np.ascontiguousarray(self.table)}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(load_file(path)["counters"])


def _describe(seen: np.ndarray, lately: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Log counts, and mean label and value less the overall mean, shrunk where counts are low."""
    shown = seen[0]
    rate, value = (seen[1:] - means[:, None] * shown) / (shown + _PRIOR_EVENTS)
    spread = max(float(means[0] * (1 - means[0])) ** 0.5, 0.05)
    return np.stack([np.log1p(shown) / 3, np.log1p(lately) / 3, rate / spread, value], axis=1)
