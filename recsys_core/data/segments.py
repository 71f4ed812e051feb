"""Segments: a run of one user's events, with the rows that are scored against a part of it.

    events   e0 e1 e2 e3 e4
    rows        ^     ^^    ^      four rows, whose `length` is 1, 3, 3 and 5

A stretch of a log, a prepared sample and a ranking request are all segments. Training rows see a
prefix. Held-out and served rows see their exact windows, so each may also `skip` the oldest events.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from recsys_core.data.ragged import Arrays, Ragged, positions, run_starts, take


@dataclass(frozen=True)
class Segments:
    rows: Ragged
    """With `length` [rows, sequences], and `index`: the row's place in the table it came from."""
    histories: tuple[Ragged, ...]
    """The events of each behaviour sequence, oldest first."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        sequences = zip(*(part.histories for part in parts), strict=True)
        rows = Ragged.concatenate([part.rows for part in parts])
        return cls(rows, tuple(Ragged.concatenate(sequence) for sequence in sequences))

    def __len__(self) -> int:
        return len(self.rows.offsets) - 1

    @property
    def samples(self) -> int:
        return int(self.rows.offsets[-1])

    def spans(self, sequence: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each row's history starts among all of one sequence's events, and its length."""
        starts = self.histories[sequence].offsets[:-1].repeat(self.rows.lengths)
        if "skip" in self.rows.values:
            starts += self.rows.values["skip"][:, sequence]
        return starts, self.rows.values["length"][:, sequence].astype(np.int64)

    def take(self, index: np.ndarray) -> Self:
        return type(self)(self.rows.take(index), tuple(h.take(index) for h in self.histories))

    def slice(self, start: int, stop: int) -> Self:
        histories = tuple(history.slice(start, stop) for history in self.histories)
        return type(self)(self.rows.slice(start, stop), histories)

    def split(self, limit: int, costs: np.ndarray | None = None) -> Iterator[Self]:
        """Consecutive stretches of whole segments, each of about `limit` in rows or in `costs`."""
        if len(self) == 1:
            yield self
            return
        before = self.rows.offsets[:-1] if costs is None else costs.cumsum() - costs
        for start, stop in pairwise([*run_starts(before // limit), len(self)]):
            yield self.slice(start, stop)


@dataclass(frozen=True)
class Windows:
    """Each row's exact history in one sequence: `events[start:stop]`."""

    events: Arrays
    start: np.ndarray
    stop: np.ndarray
    first: np.ndarray
    """Where the events of the row's user begin."""

    def shared_start(self, stride: int) -> np.ndarray:
        """The start, moved up to the user's next multiple of `stride`, which neighbours share."""
        return self.start + (self.first - self.start) % stride


def cut(
    rows: Arrays,
    owners: np.ndarray,
    windows: Sequence[Windows],
    group_size: int,
    strides: Sequence[int],
    exact: bool,
) -> Segments:
    """Group the rows whose histories start near each other, at most `group_size` to a segment."""
    shared = np.stack([w.shared_start(n) for w, n in zip(windows, strides, strict=True)])
    stops = np.stack([window.stop for window in windows])
    order = np.lexsort([*stops, *shared, owners])
    sizes = np.diff(run_starts(owners[order], *shared[:, order]), append=len(order))
    heads = np.flatnonzero(positions(sizes) % group_size == 0)
    offsets = np.append(heads, len(order))

    starts = np.stack([window.start for window in windows]) if exact else shared
    starts, stops = starts.T[order], stops.T[order]
    begins, ends = np.minimum.reduceat(starts, heads), np.maximum.reduceat(stops, heads)
    ordered = take(rows, order) | {"length": (stops - starts).astype(np.int16), "index": order}
    if exact:
        ordered["skip"] = (starts - begins.repeat(np.diff(offsets), axis=0)).astype(np.int16)
    histories = tuple(
        Ragged.gather(window.events, begin, end - begin)
        for window, begin, end in zip(windows, begins.T, ends.T, strict=True)
    )
    return Segments(Ragged(ordered, offsets), histories)
