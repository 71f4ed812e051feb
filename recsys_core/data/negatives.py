"""Negatives for a log of positives.

A negative is the item of another event, its donor, with the item features logged there, so that
nothing in a row's form gives its label away. Draws are hashes of the row's identity, which makes
them depend on the data and the settings alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.data.events import past_items, with_columns
from recsys_core.data.hashing import fraction, hash_column, list_lengths, mix
from recsys_core.data.ragged import Arrays, Ragged, run_starts, take
from recsys_core.data.schema import Schema
from recsys_core.data.segments import Segments
from recsys_core.recipe.data import Negatives

HELD_OUT_DRAW = 0

_MAX_DONORS = 2_000_000
_RECENT_SHARE, _MIN_RECENT = 0.05, 1000
_ATTEMPTS = 32
_LONG_AGO = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Positives:
    """Which items the users of one part have taken, and when."""

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, events: pa.Table, schema: Schema) -> Self:
        columns = [[events[name].to_numpy()] for name in ("user_key", "item_key", "time")]
        for sequence in range(len(schema.history)):
            past = past_items(events, sequence)
            users = np.repeat(columns[0][0], list_lengths(past))
            earlier = users, hash_column(past.flatten()), np.full(len(users), _LONG_AGO)
            for column, values in zip(columns, earlier, strict=True):
                column.append(values)
        return cls(*map(np.concatenate, columns))

    def ban(self, repeats: bool) -> "Ban":
        keys = Ban.key(repeats, self.users, self.items, self.times)
        return Ban(repeats, pd.Series(self.times).groupby(keys, sort=False).min())


@dataclass(frozen=True)
class Ban:
    """What no negative may be: a positive of that time or, if users never repeat, of any before."""

    repeats: bool
    earliest: pd.Series

    @staticmethod
    def key(repeats: bool, users: np.ndarray, items: np.ndarray, times: np.ndarray) -> np.ndarray:
        return mix(users, items, times) if repeats else mix(users, items)

    def __call__(self, users: np.ndarray, items: np.ndarray, times: np.ndarray) -> np.ndarray:
        found = self.earliest.index.get_indexer(self.key(self.repeats, users, items, times))
        return (found >= 0) & (self.earliest.to_numpy()[found] <= times)


def repeated_events(events: pa.Table, schema: Schema) -> int:
    """How many events take an item that their user took before."""
    users, items, times = (events[name].to_numpy() for name in ("user_key", "item_key", "time"))
    before = Positives.of(events, schema).ban(repeats=False)
    return int(before(users, items, times - 1).sum())


def collect_donors(
    parts: Iterable[pa.Table], schema: Schema, sampling: str, events: int
) -> pa.Table:
    """In order of time: a bounded sample of the events, or for uniform draws each item's first."""
    names = ["item", "item_key", "time", "identity", *schema.slots(side="item", origin="log")]
    kept: list[pa.Table] = []
    for part in parts:
        part = part.select(names)
        if sampling == "uniform":
            both = pa.concat_tables([*kept, part])
            both = both.sort_by([(name, "ascending") for name in ("item_key", "time", "identity")])
            kept = [both.take(run_starts(both["item_key"].to_numpy()))]
        else:
            kept.append(part.filter(fraction(part["identity"].to_numpy()) < _MAX_DONORS / events))
    return pa.concat_tables(kept).sort_by([("time", "ascending"), ("identity", "ascending")])


@dataclass(frozen=True)
class Sampler:
    donors: pa.Table
    settings: Negatives
    by_time: bool

    def draw(self, rows: Arrays, ban: Ban, draw: int) -> np.ndarray:
        """[rows, per_positive] donors, with -1 where the user has taken everything on offer."""
        count = self.settings.per_positive
        users, times = (rows[name].repeat(count) for name in ("user_key", "time"))
        seeds = mix(rows["identity"].repeat(count), np.arange(len(users)) % count, draw)
        stop, span = self._offer(times)
        items = self.donors["item_key"].to_numpy()

        chosen = np.full(len(users), -1)
        todo = np.flatnonzero(stop > 0)
        for attempt in range(_ATTEMPTS):
            # A user who has taken all that is recent gets older items.
            reach = np.minimum(stop[todo], span << max(0, attempt - _ATTEMPTS // 2))
            back = (fraction(mix(seeds[todo], attempt)) * reach).astype(np.int64)
            donor = stop[todo] - 1 - back
            banned = ban(users[todo], items[donor], times[todo])
            chosen[todo[~banned]] = donor[~banned]
            todo = todo[banned]
        return chosen.reshape(-1, count)

    def _offer(self, times: np.ndarray) -> tuple[np.ndarray, int]:
        """Where each row's donors end, and how many before that are on offer."""
        donors = len(self.donors)
        if not self.by_time:
            return np.full(len(times), donors), donors
        stop = self.donors["time"].to_numpy().searchsorted(times, side="right")
        recent = max(_MIN_RECENT, int(donors * _RECENT_SHARE))
        return stop, recent if self.settings.sampling == "popular" else donors


def interleave(donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each positive followed by its negatives: the row that each comes from, and its donor or -1."""
    slots = np.pad(donors, ((0, 0), (1, 0)), constant_values=-1)
    filled = slots >= 0
    filled[:, 0] = True
    return filled.nonzero()[0], slots[filled]


def with_negatives(segments: Segments, donors: np.ndarray, donor_items: Arrays) -> Segments:
    """Add negatives to the segments of their positives."""
    source, donor = interleave(donors)
    rows, negative = take(segments.rows.values, source), donor >= 0
    for name, values in take(donor_items, donor[negative]).items():
        rows[name][negative] = values
    rows["label"][negative] = 0
    return replace(segments, rows=Ragged(rows, source.searchsorted(segments.rows.offsets)))


def with_negative_rows(rows: pa.Table, sampler: Sampler, ban: Ban, draw: int) -> pa.Table:
    """Add negatives to parsed rows. `donor` is the identity of the event that gave the item."""
    keys = {name: rows[name].to_numpy() for name in ("user_key", "time", "identity")}
    source, donor = interleave(sampler.draw(keys, ban, draw))
    own = rows.select(sampler.donors.column_names)
    items = pa.concat_tables([own, sampler.donors])
    items = items.take(np.where(donor < 0, source, len(rows) + donor))
    items = items.drop_columns("time").rename_columns({"identity": "donor"})
    columns = dict(zip(items.column_names, items.columns, strict=True))
    return with_columns(rows.take(source), columns | {"label": (donor < 0).astype(np.int8)})
