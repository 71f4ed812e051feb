"""Which events a row may see. Training, evaluation and serving all ask here."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from recsys_core.data.ragged import Arrays, run_starts
from recsys_core.data.schema import Schema
from recsys_core.data.segments import Windows
from recsys_core.recipe.data import History
from recsys_core.recipe.section import microseconds

_FOREVER = 2**62


class Horizon(BaseModel, frozen=True):
    """The recipe's history settings, with every choice made."""

    lengths: tuple[int, ...]
    positive_only: bool
    delay: int

    @classmethod
    def of(cls, history: History, schema: Schema, events: str) -> "Horizon":
        named = [
            sequence.max_length or history.max_length for sequence in schema.sequences.values()
        ]
        lengths = named or [history.max_length] * max(1, len(schema.history))
        delay = min(microseconds(history.delay), _FOREVER)
        positive_only = events == "positive" and schema.label is not None
        return cls(lengths=tuple(lengths), positive_only=positive_only, delay=delay)

    def members(self, events: pa.Table, sequence: int) -> np.ndarray:
        """Which of a log's events belong to one behaviour sequence."""
        keep = np.ones(len(events), bool)
        if self.positive_only:
            keep &= events["label"].to_numpy() == 1
        if f"sequence_{sequence}" in events.column_names:
            keep &= events[f"sequence_{sequence}"].fill_null(False).to_numpy()
        return np.flatnonzero(keep)


@dataclass(frozen=True)
class Timeline:
    """One sequence's events, sorted by user and then time, to be searched by both."""

    users: np.ndarray
    times: np.ndarray
    places: np.ndarray
    """For each event, its user's rank and its time's rank as one rising number."""

    @classmethod
    def of(cls, user_keys: np.ndarray, times: np.ndarray) -> "Timeline":
        heads = run_starts(user_keys)
        user_ranks = np.repeat(np.arange(len(heads)), np.diff(heads, append=len(user_keys)))
        distinct, time_ranks = np.unique(times, return_inverse=True)
        return cls(user_keys[heads], distinct, user_ranks * (len(distinct) + 1) + time_ranks)

    def windows(self, events: Arrays, rows: Arrays, length: int, delay: int) -> Windows:
        """The newest `length` events that are strictly earlier, by at least `delay`."""
        rank = self.users.searchsorted(rows["user_key"])
        known = self.users.searchsorted(rows["user_key"], side="right") > rank
        earlier = self.times.searchsorted(rows["time"] - max(delay, 1), side="right")
        base = rank * (len(self.times) + 1)
        first = self.places.searchsorted(base)
        stop = self.places.searchsorted(base + earlier * known)
        return Windows(events, np.maximum(first, stop - length), stop, first)
