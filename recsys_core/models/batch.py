"""What a network reads: some segments, with no padding left in them.

N rows (candidates)    E events    P (row, event) pairs    L the longest history
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recsys_core.data.ragged import offsets_of, positions, ranges, run_starts

Tensors = dict[str, Tensor]

ROUND = 64


def moved(values: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(values).to(device, non_blocking=True)


def rounded_up(rows: int) -> int:
    """A slightly larger row count, from a short list.

    oneDNN compiles a kernel for each new shape of a product, which takes longer than running it.
    """
    step = max(ROUND, (1 << rows.bit_length()) >> 4)
    return -(-rows // step) * step


@dataclass(frozen=True)
class Index:
    """For each of many places, one of `size` sources."""

    sources: np.ndarray
    size: int
    device: torch.device

    def part(self, start: int, stop: int) -> Self:
        everything = stop - start == len(self.sources)
        return self if everything else replace(self, sources=self.sources[start:stop])

    @cached_property
    def padded(self) -> Tensor:
        """Followed by spare places up to a round count."""
        spare = rounded_up(len(self.sources)) - len(self.sources)
        return F.pad(self.real, (0, spare)) if spare else self.real

    @cached_property
    def real(self) -> Tensor:
        return moved(self.sources, self.device)

    @cached_property
    def inverse(self) -> tuple[Tensor, Tensor]:
        """The places in order of their source, and where each source's begin."""
        narrow = self.sources.astype(np.min_scalar_type(self.size))  # 16 bits sort by radix
        order = np.arange(len(narrow))
        if (narrow[1:] < narrow[:-1]).any():
            order = narrow.argsort(kind="stable")
            narrow = narrow.take(order)
        offsets = narrow.searchsorted(np.arange(self.size, dtype=narrow.dtype))
        return moved(order, self.device), moved(offsets, self.device)


@dataclass(frozen=True)
class Packing:
    """Runs laid out step by step, the longest first, as a recurrence takes them.

    runs [a0 a1] [b0] [c0 c1 c2]   ->   c0 a0 b0 | c1 a1 | c2      sizes 3, 2, 1
    """

    sizes: list[int]
    order: np.ndarray
    """For each packed place, the place in the runs."""
    packed: np.ndarray
    """For each place in the runs, the packed place."""

    @classmethod
    def of(cls, lengths: np.ndarray) -> Self:
        sizes = len(lengths) - np.bincount(lengths).cumsum()[:-1]
        ranks = np.argsort(-lengths, kind="stable").argsort()
        packed = offsets_of(sizes)[positions(lengths)] + ranks.repeat(lengths)
        order = np.empty_like(packed)
        order[packed] = np.arange(len(packed))
        return cls(sizes.tolist(), order, packed)


@dataclass(frozen=True)
class Pairs:
    """Each row's history, as pairs sorted by row and then by time.

    The layout stays in numpy, so that nothing has to wait for a GPU to learn a size.
    """

    starts: np.ndarray
    """[N] where each row's history begins among the events."""
    lengths: np.ndarray
    """[N] how many events the row sees."""
    segment_lengths: np.ndarray
    device: torch.device

    @cached_property
    def count(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def complete(self) -> bool:
        """Whether every row sees every event, as in a ranking."""
        return self.count == len(self.lengths) * int(self.segment_lengths.sum())

    @cached_property
    def back(self) -> np.ndarray:
        """[P] how many of the row's events are newer, as float32."""
        return -ranges(1 - self.lengths, self.lengths).astype(np.float32)

    @cached_property
    def event(self) -> Index:
        """[P] each pair's event."""
        return self.index(ranges(self.starts, self.lengths), self.segment_lengths.sum())

    @cached_property
    def row(self) -> Index:
        """[P] each pair's row."""
        return self.index(np.arange(len(self.lengths)).repeat(self.lengths), len(self.lengths))

    @cached_property
    def offsets(self) -> np.ndarray:
        """[N] where each row's pairs begin."""
        return offsets_of(self.lengths)[:-1]

    def apart(self) -> tuple[np.ndarray, "Pairs"]:
        """These pairs over segments that begin where their rows do, and those segments' events."""
        offsets = offsets_of(self.segment_lengths)
        if np.isin(self.starts, offsets).all():
            return np.arange(offsets[-1]), self
        heads = run_starts(self.starts)
        longest = np.maximum.reduceat(self.lengths, heads)
        starts = offsets_of(longest)[:-1].repeat(np.diff(heads, append=len(self.starts)))
        return ranges(self.starts[heads], longest), Pairs(
            starts, self.lengths, longest, self.device
        )

    def index(self, sources: np.ndarray, size: int) -> Index:
        return Index(sources, int(size), self.device)

    def tensor(self, values: np.ndarray) -> Tensor:
        return moved(values, self.device)


@dataclass(frozen=True)
class History:
    """One behaviour sequence."""

    events: Tensors
    """[E, ...] `item`, the item features and, where they are read, `outcome`, `value`, `label`."""
    pairs: Pairs
    pair_signals: Tensor
    """[signals, P] such as the event's age, and whether it matches the candidate."""
    contrast: Tensor | None = None
    """[E] in training, another event's place for each: the auxiliary loss's sampled event."""


@dataclass(frozen=True)
class Batch:
    rows: Tensors
    """[N, ...] `item`, every feature, and the `signals` for the tower. Never the label."""
    histories: tuple[History, ...]
