"""The processes that train one network together. `replicas.py` has the team of several."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from recsys_core import machine
from recsys_core.data.ragged import Ragged
from recsys_core.data.segments import Segments
from recsys_core.models.network import Network

T = TypeVar("T")


@dataclass(frozen=True)
class Share:
    """One worker's stretch of a batch. It may be empty."""

    whole: Segments
    start: int
    stop: int

    @cached_property
    def own(self) -> Segments:
        everything = self.stop - self.start == len(self.whole)
        return self.whole if everything else self.whole.slice(self.start, self.stop)

    @property
    def rows(self) -> slice:
        """Where its own rows lie among the whole batch's."""
        return self._span(self.whole.rows)

    @property
    def events(self) -> list[slice]:
        """Likewise, in each sequence."""
        return [self._span(history) for history in self.whole.histories]

    def _span(self, run: Ragged) -> slice:
        return slice(run.offsets[self.start], run.offsets[self.stop])


class Team:
    """A process on its own, which has nobody to agree with."""

    rank, size = 0, 1

    @property
    def leads(self) -> bool:
        """The leader alone reads and writes checkpoints, and reports progress."""
        return self.rank == 0

    def share(self, batch: Segments) -> Share:
        """Whole segments, with about as many rows as every other worker gets."""
        marks = np.array([self.rank, self.rank + 1]) * batch.samples / self.size
        return Share(batch, *batch.rows.offsets.searchsorted(marks).tolist())

    def device(self, setting: str) -> torch.device:
        return machine.pick_device(setting)

    def enlist(self, network: Network) -> None:
        """Take this as the network that `pool` works on."""

    def pool(self, loss: Tensor) -> Tensor:
        """Add up the workers' gradients, statistics and parts of the loss."""
        return loss

    def follow(self, module: nn.Module) -> None:
        """Take over the leader's weights and buffers."""

    def gathered(self, value: T) -> list[T]:
        """Every worker's value, the leader's first."""
        return [value]
