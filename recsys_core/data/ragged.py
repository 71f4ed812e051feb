"""Runs of different lengths, stored end to end.

values   a b c d e f
offsets  0     3 3   6      three runs: [a b c], [] and [d e f]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

Arrays = dict[str, np.ndarray]
"""Named columns of one length."""


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.append(0, lengths.cumsum(dtype=np.int64))


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each run, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def positions(lengths: np.ndarray) -> np.ndarray:
    """Each value's place in its own run."""
    return ranges(np.zeros_like(lengths), lengths)


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """Where a run of equal rows begins."""
    changed = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(np.append(len(columns[0]) > 0, changed))


def take(arrays: Arrays, index: np.ndarray) -> Arrays:
    return {name: values.take(index, axis=0) for name, values in arrays.items()}


def concatenate(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class Ragged:
    values: Arrays
    offsets: np.ndarray

    @classmethod
    def gather(cls, values: Arrays, starts: np.ndarray, lengths: np.ndarray) -> Self:
        return cls(take(values, ranges(starts, lengths)), offsets_of(lengths))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(concatenate([part.values for part in parts]), offsets_of(lengths))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, runs: np.ndarray) -> Self:
        return self.gather(self.values, self.offsets[runs], self.lengths[runs])

    def slice(self, start: int, stop: int) -> Self:
        offsets = self.offsets[start : stop + 1]
        values = {name: column[offsets[0] : offsets[-1]] for name, column in self.values.items()}
        return type(self)(values, offsets - offsets[0])
