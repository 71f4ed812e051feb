"""Which events train, which validate and which test."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from recsys_core.data.chronology import Chronology
from recsys_core.data.hashing import fraction, mix
from recsys_core.data.ragged import positions, run_starts
from recsys_core.recipe import Recipe
from recsys_core.recipe.section import microseconds

SPLITS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(3)

_DEFAULT_SHARE, _DEFAULT_CAP = 0.1, 100_000
_USER_SALT = 1

Size = float | str | None


@dataclass(frozen=True)
class Splitter:
    """Places each event on one axis, along which validation and then test begin."""

    by: str
    valid_from: float
    test_from: float

    @classmethod
    def fit(cls, recipe: Recipe, times: Chronology) -> Self:
        by, valid, test = recipe.split_by, recipe.split.valid, recipe.split.test
        events = len(times)
        if by == "time":
            test_from = _start_of_newest(times, test, events)
            return cls(by, _start_of_newest(times.before(test_from), valid, events), test_from)
        if by == "last":
            return cls(by, 0, 1) if test == 0 else cls(by, -1, 0)
        test_from = events - _count(test, events)
        scale = events if by == "user" else 1
        return cls(by, (test_from - _count(valid, events)) / scale, test_from / scale)

    def __call__(self, events: pa.Table) -> np.ndarray:
        place = self._place(events)
        return (place >= self.valid_from).astype(np.int8) + (place >= self.test_from)

    def _place(self, events: pa.Table) -> np.ndarray:
        if self.by in ("time", "rows"):
            return events["time" if self.by == "time" else "position"].to_numpy()
        users = events["user_key"].to_numpy()
        if self.by == "user":
            return fraction(mix(users, _USER_SALT))
        counts = np.diff(run_starts(users), append=len(users))
        return positions(counts) - np.repeat(counts - 1, counts)


def _count(size: Size, events: int) -> int:
    if size is None:
        return min(round(events * _DEFAULT_SHARE), _DEFAULT_CAP)
    return round(float(size) * (events if float(size) < 1 else 1))


def _start_of_newest(times: Chronology, size: Size, events: int) -> int:
    """The time at which the newest stretch of this size begins. Equal times stay together."""
    if not isinstance(size, str) and (count := min(_count(size, events), len(times))):
        return int(times.at(len(times) - count))
    end = int(times.at(len(times) - 1)) + 1 if len(times) else 0
    return end - microseconds(size) if isinstance(size, str) else end
