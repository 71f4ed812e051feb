"""A parsed log, rearranged into parts that hold whole users, each user's events in order.

Parts are what makes a log of any length fit in memory. Each event gains three hashes:

    user_key, item_key    of the ids
    identity              of who, what and when; the same under every recipe
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.hashing import hash_column, hash_rows, list_lengths, mix, whole
from recsys_core.data.log import Log
from recsys_core.data.pieces import Piece, pieces_of
from recsys_core.data.ragged import offsets_of
from recsys_core.data.schema import Schema
from recsys_core.data.spilling import Spill
from recsys_core.data.spreading import Spread

_CONTENT_BITS = np.uint64(0xFFFF)


def with_columns(table: pa.Table, columns: dict[str, np.ndarray | pa.Array]) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def past_items(rows: pa.Table, sequence: int) -> pa.Array:
    """The item ids of one prepared history, as lists."""
    history = whole(rows[f"history_{sequence}"])
    offsets = np.append(0, list_lengths(history).cumsum())
    return pa.LargeListArray.from_arrays(offsets, history.flatten().field("item"))


def keyed(events: pa.Table, schema: Schema) -> pa.Table:
    """Add the hashes. With no user, a history stands for one; with no time, all is at time 0."""
    user = hash_column(events["user"]) if schema.user else _past_keys(events, schema)
    item = hash_column(events["item"])
    time = events["time"].to_numpy() if schema.time else np.zeros(len(events), np.int64)
    events = with_columns(events, {"time": time, "user_key": user, "item_key": item})
    return with_columns(events, {"identity": mix(moments(events, schema), item)})


def moments(events: pa.Table, schema: Schema) -> np.ndarray:
    """A hash of who acts and when. Prepared samples also say when by the history they bring."""
    users, times = events["user_key"].to_numpy(), events["time"].to_numpy()
    return mix(users, times, _past_keys(events, schema))


def _past_keys(events: pa.Table, schema: Schema) -> np.ndarray:
    """Of the first prepared history alone, so that adding another changes no identity."""
    return hash_column(past_items(events, 0)) if schema.prepared else np.zeros(1, np.uint64)


def tie_breaker(events: pa.Table, schema: Schema) -> np.ndarray:
    """Orders events of one time, by what a history shows of them, so serving can do the same."""
    shown = ["outcome", *schema.sequence_slots, *schema.slots(side="item", origin="log")]
    main = mix(events["item_key"].to_numpy(), events["time"].to_numpy())
    return (main & ~_CONTENT_BITS) | (hash_rows(events, shown) & _CONTENT_BITS)


def chronological(events: pa.Table, schema: Schema) -> np.ndarray:
    """The order by user, then time, in which the file's own order plays no part."""
    rest = [*schema.slots(), *(f"history_{s}" for s in range(len(schema.history)))]
    ties = {"tie": tie_breaker(events, schema), "rest": hash_rows(events, rest)}
    keys = with_columns(events.select(["user_key", "time"]), ties)
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()


@dataclass(frozen=True)
class Scattered:
    """A log on disk, from which any process can take any part."""

    spill: Spill
    schema: Schema
    starts: np.ndarray
    """How many events come before each piece."""

    def part(self, part: int) -> pa.Table:
        """Its events by user and time. `position` is an event's place in the files."""
        batches = list(self.spill.batches(part))
        events = pa.Table.from_batches(batches).combine_chunks()
        places = events["position"].to_numpy() + self.starts.repeat([len(b) for b in batches])
        events = with_columns(events, {"position": places})
        return events.take(chronological(events, self.schema)).combine_chunks()


def scatter_log(
    log: Log, parts: int, folder: Path, since: int | None = None, spread: Spread = map
) -> Scattered:
    pieces = pieces_of(log.files)
    spill = Spill(folder, len(pieces), parts)
    counts = np.array([*spread(partial(_scatter_piece, spill, log.schema, since), pieces)])
    return Scattered(spill, log.schema, offsets_of(counts)[:-1])


def _scatter_piece(spill: Spill, schema: Schema, since: int | None, piece: Piece) -> int:
    events = piece.read()
    if since is not None:
        events = events.filter(events["time"].to_numpy() >= since)
    places = np.arange(len(events))
    spill.write(piece.number, with_columns(keyed(events, schema), {"position": places}))
    return len(events)


def partition(log: Log, parts: int, scratch: Path, since: int | None = None) -> Iterator[pa.Table]:
    """Yield each part in turn."""
    with TemporaryDirectory(dir=scratch) as folder:
        yield from map(scatter_log(log, parts, Path(folder), since).part, range(parts))
