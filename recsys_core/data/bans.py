"""Which items cannot be a row's negative, in a log of positives."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.data.events import moments, past_items
from recsys_core.data.hashing import hash_column, list_lengths, mix
from recsys_core.data.ragged import Arrays
from recsys_core.data.schema import Schema

_LONG_AGO = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Ban:
    """A positive of the row's own moment or, if users never repeat items, any that came before."""

    scope: str
    """`moment` or `user_key`."""
    earliest: pd.Series
    """When an item was first taken within a scope, by the hash of both."""

    @classmethod
    def of(cls, events: pa.Table, schema: Schema, repeats: bool) -> Self:
        scope, rows = "moment" if repeats else "user_key", occasions(events, schema)
        keys, times = mix(rows[scope], events["item_key"].to_numpy()), rows["time"]
        if not repeats:
            brought = _brought(events, schema, rows[scope])
            keys = np.append(keys, brought)
            times = np.append(times, np.full(len(brought), _LONG_AGO))
        return cls(scope, pd.Series(times).groupby(keys, sort=False).min())

    def __call__(self, rows: Arrays, items: np.ndarray) -> np.ndarray:
        found = self.earliest.index.get_indexer(mix(rows[self.scope], items))
        return (found >= 0) & (self.earliest.to_numpy()[found] <= rows["time"])


def occasions(events: pa.Table, schema: Schema) -> Arrays:
    """What a ban and a draw need to know of each row."""
    rows = {name: events[name].to_numpy() for name in ("user_key", "item_key", "time")}
    return rows | {"moment": moments(events, schema)}


def repeated_events(events: pa.Table, schema: Schema) -> int:
    """How many events take an item that their user took before."""
    return int(repeated(events, events, schema).sum())


def repeated(rows: pa.Table, events: pa.Table, schema: Schema) -> np.ndarray:
    """Which rows have an item that their user met before, going by `events`."""
    keys = occasions(rows, schema)
    if schema.prepared:  # a user's other samples may be later ones, so only its own history counts
        brought = _brought(rows, schema, keys["moment"])
        return pd.Index(mix(keys["moment"], keys["item_key"])).isin(brought)
    ban = Ban.of(events, schema, repeats=False)
    return ban(keys | {"time": keys["time"] - 1}, keys["item_key"])


def _brought(events: pa.Table, schema: Schema, scopes: np.ndarray) -> np.ndarray:
    """Each item of the prepared histories, hashed with its row's scope."""
    pasts = [past_items(events, sequence) for sequence in range(len(schema.history))]
    keys = [mix(scopes.repeat(list_lengths(past)), hash_column(past.flatten())) for past in pasts]
    return np.concatenate([np.zeros(0, np.uint64), *keys])
