"""Negatives for a log of positives.

A negative is the item of another event, its donor, with the item features logged there, so that
nothing in a row's form gives its label away. Draws are hashes of the row's identity, which makes
them depend on the data and the settings alone.

A model has not counted a positive's own event, so it must not have counted the donor either: among
rare items, "known" would mean negative. Drawn by popularity, a held-out row's donor is therefore of
its own split, and a training negative sees the counters of its donor's period.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from recsys_core.data.bans import Ban, occasions
from recsys_core.data.events import with_columns
from recsys_core.data.hashing import fraction, mix
from recsys_core.data.ragged import Arrays, Ragged, run_starts, take
from recsys_core.data.schema import Schema
from recsys_core.data.segments import Segments
from recsys_core.data.splitting import TRAIN
from recsys_core.recipe.data import Negatives

HELD_OUT_DRAW = 0

_MAX_DONORS = 2_000_000
_RECENT_SHARE, _MIN_RECENT = 0.05, 1000
_MIN_OFFER = 100
_ATTEMPTS = 32


def collect_donors(
    parts: Iterable[pa.Table], schema: Schema, sampling: str, events: int
) -> pa.Table:
    """A bounded sample of the events by split and time or, for uniform draws, each item's first."""
    names = ["item", "item_key", "time", "identity", *schema.slots(side="item", origin="log")]
    kept: list[pa.Table] = []
    if sampling == "uniform":
        for part in parts:
            times = part["time"].to_pandas()
            earliest = times == times.groupby(part["item_key"].to_numpy()).transform("min")
            firsts = part.select(names).filter(earliest.to_numpy())
            both = _sorted([*kept, firsts], "item_key", "time", "identity")
            kept = [both.take(run_starts(both["item_key"].to_numpy()))]
        return _sorted(kept, "time", "identity")
    for part in parts:
        sampled = fraction(part["identity"].to_numpy()) < _MAX_DONORS / events
        kept.append(part.select([*names, "split", "period"]).filter(sampled))
    return _sorted(kept, "split", "time", "identity")


def _sorted(tables: list[pa.Table], *names: str) -> pa.Table:
    return pa.concat_tables(tables).sort_by([(name, "ascending") for name in names])


@dataclass(frozen=True)
class Sampler:
    donors: pa.Table
    settings: Negatives
    by_time: bool
    own_from: int
    """Where the donors of the rows' own split begin. Those before are a last resort."""

    @classmethod
    def of(cls, donors: pa.Table, split: int, settings: Negatives, by_time: bool) -> Self:
        if settings.sampling == "uniform":
            return cls(donors, settings, by_time, 0)
        start, stop = donors["split"].to_numpy().searchsorted([split, split + 1])
        donors = donors.slice(0, stop).drop_columns(["split", *["period"] * (split != TRAIN)])
        return cls(donors, settings, by_time, start)

    def draw(self, rows: Arrays, ban: Ban, draw: int) -> np.ndarray:
        """[rows, per_positive] donors, with -1 where the user has taken everything on offer."""
        count = self.settings.per_positive
        seeds = mix(rows["moment"][:, None], rows["item_key"][:, None], np.arange(count), draw)
        asking = {name: rows[name] for name in (ban.scope, "time")}
        stop, span = self._offer(rows["time"])
        items = self.donors["item_key"].to_numpy()

        chosen = np.full(seeds.size, -1)
        todo = np.flatnonzero(stop.repeat(count))
        for attempt in range(_ATTEMPTS):
            row = todo // count
            # A user who has taken all that is on offer gets older items.
            reach = np.minimum(stop[row], span[row] << max(0, attempt - _ATTEMPTS // 2))
            back = (fraction(mix(seeds.take(todo), attempt)) * reach).astype(np.int64)
            donor = stop[row] - 1 - back
            banned = ban(take(asking, row), items[donor])
            chosen[todo[~banned]] = donor[~banned]
            if not len(todo := todo[banned]):
                break
        return chosen.reshape(-1, count)

    def _offer(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each row's donors end, and how many before that are on offer."""
        most = len(self.donors)
        stop = np.full(len(times), most)
        if self.by_time:
            stop = self.donors["time"].to_numpy().searchsorted(times, side="right")
            if self.settings.sampling == "popular":
                most = max(_MIN_RECENT, int(most * _RECENT_SHARE))
        return stop, np.minimum(stop - self.own_from, most).clip(min=_MIN_OFFER)


def interleave(donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each positive followed by its negatives: the row that each is from, and its donor or -1."""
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


def with_negative_rows(rows: pa.Table, schema: Schema, sampler: Sampler, ban: Ban) -> pa.Table:
    """Add the fixed draw to parsed rows. `donor` is the identity of the item's event."""
    source, donor = interleave(sampler.draw(occasions(rows, schema), ban, HELD_OUT_DRAW))
    own = rows.select(sampler.donors.column_names)
    items = pa.concat_tables([own, sampler.donors])
    items = items.take(np.where(donor < 0, source, len(rows) + donor))
    items = items.drop_columns("time").rename_columns({"identity": "donor"})
    columns = dict(zip(items.column_names, items.columns, strict=True))
    return with_columns(rows.take(source), columns | {"label": (donor < 0).astype(np.int8)})
