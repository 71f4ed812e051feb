"""The one encoder: from parsed rows and events to segments, in training and in service alike."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from recsys_core.data.codecs import Codec, Scaler, Vocabulary
from recsys_core.data.events import moments
from recsys_core.data.hashing import hash_column, hash_rows, list_lengths, whole
from recsys_core.data.histories import Horizon, Timeline
from recsys_core.data.ragged import Arrays, offsets_of, take
from recsys_core.data.schema import KEYS, Schema
from recsys_core.data.segments import Segments, Windows, cut

_HELD_OUT_GROUP, _HELD_OUT_STRIDE = 512, 32


class _Stored(BaseModel):
    log: Schema
    horizon: Horizon
    vocabularies: dict[str, tuple[int, int]]
    scalers: list[str]
    tables: list[str]


@dataclass(frozen=True)
class Past:
    """One behaviour sequence of a log, encoded, from which any row can take its history."""

    events: Arrays
    timeline: Timeline


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    horizon: Horizon
    codecs: dict[str, Codec]
    """For `item`, each feature's slot and, where the model reads them, `outcome` and `user`."""
    tables: dict[str, pa.Table]
    """The `items` and `users` tables, where there are any."""

    @property
    def items(self) -> Vocabulary:
        vocabulary = self.codecs["item"]
        assert isinstance(vocabulary, Vocabulary)
        return vocabulary

    def segments(
        self, rows: pa.Table, pasts: list[Past], group_size: int | None = None
    ) -> Segments:
        """Rows with their exact histories or, given a `group_size`, with shared training ones."""
        encoded = self.encode_rows(rows)
        if self.schema.prepared:
            owners, windows = self._prepared_windows(rows)
        else:
            owners = encoded["user_key"]
            windows = [
                past.timeline.windows(past.events, encoded, length, self.horizon.delay)
                for past, length in zip(pasts, self.horizon.lengths, strict=True)
            ]
        lengths, exact = self.horizon.lengths, group_size is None or self.schema.prepared
        strides = [min(group_size, n // 4 + 1) if group_size else _HELD_OUT_STRIDE for n in lengths]
        return cut(encoded, owners, windows, group_size or _HELD_OUT_GROUP, strides, exact)

    def pasts(self, events: pa.Table) -> list[Past]:
        """Encode a log's events, which are sorted by user and time. Prepared samples need none."""
        if self.schema.prepared:
            return []
        encoded = self.encode_events(events) | {"time": events["time"].to_numpy()}
        users = events["user_key"].to_numpy()
        members = [self.horizon.members(events, s) for s in range(len(self.horizon.lengths))]
        return [Past(take(encoded, m), Timeline.of(users[m], encoded["time"][m])) for m in members]

    def encode_rows(self, rows: pa.Table) -> Arrays:
        encoded = self.encode_events(rows)
        for side in ("user", "context"):
            encoded |= self._features(rows, side)
        if self.schema.embeds_user:
            encoded["user"] = self.codecs["user"].encode(whole(rows["user"]))
        if self.schema.label is None and "period" in rows.column_names:  # it will draw negatives
            encoded["moment"] = moments(rows, self.schema)
        return encoded | {name: rows[name].to_numpy() for name in ("user_key", "time")}

    def encode_items(self, events: pa.Table) -> Arrays:
        keys = self._keys(events, "item")
        return {"item_key": keys, "item": self.items.codes(keys)} | self._features(events, "item")

    def encode_events(self, events: pa.Table) -> Arrays:
        encoded = self.encode_items(events)
        if "outcome" in self.codecs and "outcome" in events.column_names:
            encoded |= self._outcomes(events)
        carried = [name for name in ("label", "period") if name in events.column_names]
        return encoded | {name: events[name].to_numpy() for name in carried}

    def _outcomes(self, events: pa.Table) -> Arrays:
        """`outcome`, a code for what happened, and `value`, a number for how well it went."""
        codec, labels = self.codecs["outcome"], events["label"].to_numpy()
        if isinstance(codec, Vocabulary):
            codes = codec.encode(whole(events["outcome"]))
            return {"outcome": codes, "value": labels.astype(np.float32)}
        values = codec.encode(as_numbers(events["outcome"]))[:, 0]
        return {"outcome": labels.astype(np.int32), "value": values}

    def _features(self, events: pa.Table, side: str) -> Arrays:
        encoded: Arrays = {}
        for origin, (keys, values) in self._lookups.items():
            if slots := self.schema.slots(side=side, origin=origin):
                found = keys.get_indexer(self._keys(events, KEYS[origin]))
                encoded |= take({slot: values[slot] for slot in slots}, found)
        for slot in self.schema.slots(side=side, origin="log"):
            if slot in events.column_names:
                encoded[slot] = self.codecs[slot].encode(whole(events[slot]))
        return encoded

    @staticmethod
    def _keys(events: pa.Table, name: str) -> np.ndarray:
        hashed = name == "item" and "item_key" in events.column_names
        return events["item_key"].to_numpy() if hashed else hash_column(events[name])

    @cached_property
    def _lookups(self) -> dict[str, tuple[pd.Index, Arrays]]:
        """Each table, encoded, with a last row of blanks for the ids that it lacks."""
        lookups = {}
        for origin, table in self.tables.items():
            padded = table.take(pa.array([*range(len(table)), None], pa.int64()))
            slots = self.schema.slots(origin=origin)
            values = {slot: self.codecs[slot].encode(whole(padded[slot])) for slot in slots}
            lookups[origin] = pd.Index(hash_column(table[KEYS[origin]])), values
        return lookups

    def _prepared_windows(self, rows: pa.Table) -> tuple[np.ndarray, list[Windows]]:
        """Rows that bring the same histories get the same owner, and share their events."""
        names = [f"history_{sequence}" for sequence in range(len(self.horizon.lengths))]
        owners = hash_rows(rows, [*names, "period"])
        _, examples, owner = np.unique(owners, return_index=True, return_inverse=True)
        windows = []
        for name, length in zip(names, self.horizon.lengths, strict=True):
            histories = whole(rows[name].take(examples))
            offsets = offsets_of(list_lengths(histories))
            events = self.encode_items(pa.Table.from_struct_array(histories.flatten()))
            if "period" in rows.column_names:
                events["period"] = rows["period"].to_numpy()[examples].repeat(np.diff(offsets))
            first, stop = offsets[owner], offsets[owner + 1]
            windows.append(Windows(events, np.maximum(first, stop - length), stop, first))
        return owners, windows

    def save(self, folder: Path) -> None:
        folder.mkdir()
        stored = _Stored(
            log=self.schema,
            horizon=self.horizon,
            vocabularies={
                slot: (codec.hashed, codec.width)
                for slot, codec in self.codecs.items()
                if isinstance(codec, Vocabulary)
            },
            scalers=[slot for slot, codec in self.codecs.items() if isinstance(codec, Scaler)],
            tables=list(self.tables),
        )
        (folder / "encoder.json").write_text(stored.model_dump_json(indent=1), "utf-8")
        for name, table in ({s: c.table for s, c in self.codecs.items()} | self.tables).items():
            pq.write_table(table, folder / f"{name}.parquet", compression="zstd")

    @classmethod
    def load(cls, folder: Path) -> Self:
        def read(name: str) -> pa.Table:
            return pq.ParquetFile(folder / f"{name}.parquet").read()

        stored = _Stored.model_validate_json((folder / "encoder.json").read_bytes())
        codecs: dict[str, Codec] = {slot: Scaler(read(slot)) for slot in stored.scalers}
        codecs |= {s: Vocabulary(read(s), *sizes) for s, sizes in stored.vocabularies.items()}
        return cls(stored.log, stored.horizon, codecs, {name: read(name) for name in stored.tables})


def as_numbers(outcomes: pa.ChunkedArray) -> pa.Array:
    """Numeric outcomes in the form of a dense feature."""
    numbers = whole(pc.cast(outcomes, pa.float32()))
    return pa.ListArray.from_arrays(np.arange(len(numbers) + 1), numbers)
