"""What a network reads: some segments, with no padding left in them.

N rows (candidates)    E events    P (row, event) pairs    L the longest history
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recsys_core.data.ragged import offsets_of, positions

Tensors = dict[str, Tensor]


def rounded_up(rows: int) -> int:
    """A slightly larger row count, from a short list.

    oneDNN compiles a kernel for each new shape of a product, which takes longer than running it.
    """
    step = 1 << max(6, rows.bit_length() - 4)
    return -(-rows // step) * step


@dataclass(frozen=True)
class Packing:
    """Runs laid out step by step, the longest first, as a recurrence takes them.

    runs [a0 a1] [b0] [c0 c1 c2]   ->   c0 a0 b0 | c1 a1 | c2      sizes 3, 2, 1
    """

    sizes: list[int]
    order: Tensor
    """For each packed place, the place in the runs."""
    inverse: Tensor

    @classmethod
    def of(cls, lengths: np.ndarray, device: torch.device) -> Self:
        sizes = len(lengths) - np.bincount(lengths).cumsum()[:-1]
        ranks = np.argsort(-lengths, kind="stable").argsort()
        inverse = offsets_of(sizes)[positions(lengths)] + ranks.repeat(lengths)
        order = np.empty_like(inverse)
        order[inverse] = np.arange(len(inverse))
        return cls(sizes.tolist(), *(torch.from_numpy(a).to(device) for a in (order, inverse)))


@dataclass(frozen=True)
class Pairs:
    """Each row's history, as pairs sorted by row and then by time.

    The layout stays in numpy, so that nothing has to wait for a GPU to learn a size.
    """

    starts: np.ndarray
    """[N] where each row's segment begins among the events."""
    lengths: np.ndarray
    """[N] how many of the segment's events the row sees."""
    segment_lengths: np.ndarray
    device: torch.device

    @cached_property
    def count(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def steps(self) -> np.ndarray:
        """[P] each pair's place in its row's history."""
        return positions(self.lengths)

    @cached_property
    def events(self) -> np.ndarray:
        """[P] each pair's event."""
        return self.steps + self.starts.repeat(self.lengths)

    @cached_property
    def rows(self) -> np.ndarray:
        """[P] each pair's row."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def tensor(self, index: np.ndarray) -> Tensor:
        return torch.from_numpy(index).to(self.device, non_blocking=True)

    @cached_property
    def padded(self) -> tuple[Tensor, Tensor]:
        """`rows` and `events`, followed by spare pairs up to a round count."""
        spare = np.zeros(rounded_up(self.count) - self.count, np.int64)
        return self.tensor(np.append(self.rows, spare)), self.tensor(np.append(self.events, spare))

    @property
    def row(self) -> Tensor:
        return self.padded[0][: self.count]

    @property
    def event(self) -> Tensor:
        return self.padded[1][: self.count]

    @cached_property
    def offsets(self) -> Tensor:
        """[N] where each row's pairs begin."""
        return self.tensor(offsets_of(self.lengths)[:-1])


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
