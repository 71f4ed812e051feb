"""Exact ranks among all of a log's times, which stay on disk, sorted piece by piece."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from recsys_core.data.pieces import Piece
from recsys_core.data.spreading import Spread
from recsys_core.folders import drafting


@dataclass(frozen=True)
class Chronology:
    """A stretch of the sorted times. Ranks count from its start."""

    paths: tuple[Path, ...]
    first: int
    last: int
    """No time of any stretch lies outside these two."""
    ranks: range

    @classmethod
    def of(cls, pieces: Sequence[Piece], timed: bool, folder: Path, spread: Spread) -> Self:
        sort = partial(_sort_times, timed, folder)
        paths, firsts, lasts, counts = zip(*spread(sort, pieces), strict=True)
        return cls(paths, min(firsts), max(lasts), range(sum(counts)))

    def __len__(self) -> int:
        return len(self.ranks)

    def since(self, time: float) -> Self:
        return type(self)(self.paths, self.first, self.last, self.ranks[self._rank(time) :])

    def before(self, time: float) -> Self:
        return type(self)(self.paths, self.first, self.last, self.ranks[: self._rank(time)])

    def at(self, ranks: ArrayLike) -> np.ndarray:
        """The times of these ranks, by bisection."""
        wanted = np.asarray(ranks) + self.ranks.start
        low, high = np.full(wanted.shape, self.first), np.full(wanted.shape, self.last)
        while (low < high).any():
            middle = high - (high - low) // 2
            reached = self._earlier(middle) <= wanted
            low, high = np.where(reached, middle, low), np.where(reached, high, middle - 1)
        return low

    def _rank(self, time: float) -> int:
        within = min(max(time, self.first), self.last + 1)
        return max(0, int(self._earlier(within)) - self.ranks.start)

    def _earlier(self, times: ArrayLike) -> np.ndarray:
        """How many of all the times lie before each of these."""
        counts = [np.memmap(path, np.int64, "r").searchsorted(times) for path in self.paths]
        return np.sum(counts, axis=0)


def _sort_times(timed: bool, folder: Path, piece: Piece) -> tuple[Path, int, int, int]:
    events = piece.read(["time" if timed else "label"])
    times = np.sort(events["time"].to_numpy()) if timed else np.zeros(len(events), np.int64)
    with drafting(path := folder / f"{piece.number:05}.times") as draft:
        draft.write_bytes(times.data)
    return path, int(times[0]), int(times[-1]), len(times)
