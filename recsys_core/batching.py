"""From stored segments to the tensors that one network reads."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from recsys_core import signals
from recsys_core.data.codecs import Vocabulary
from recsys_core.data.counters import COUNTERS
from recsys_core.data.encoder import Encoder
from recsys_core.data.ragged import Arrays
from recsys_core.data.segments import Segments
from recsys_core.models.batch import Batch, History, Pairs, Tensors
from recsys_core.models.inputs import Field, Inputs
from recsys_core.recipe.modelling import Signal

CPU = torch.device("cpu")

_GAIN = 2
"""Brings the spread of the tower's signals near 1, where Adam learns from them soonest."""


@dataclass(frozen=True)
class Batcher:
    encoder: Encoder
    signals: Collection[Signal]
    device: torch.device = CPU

    def __call__(self, segments: Segments, random: np.random.Generator | None = None) -> Batch:
        """Segments must have their counters attached. Training passes `random`."""
        rows = segments.rows.values
        row_signals = [rows["counters"][:, : None if "counters" in self.signals else 0]]
        histories = []
        for sequence, run in enumerate(segments.histories):
            pairs = Pairs(*segments.spans(sequence), run.lengths, self.device)
            pair_signals, summaries = self._signals(rows, run.values, pairs)
            row_signals.append(summaries)
            contrast = None if random is None else pairs.tensor(random.permutation(run.offsets[-1]))
            events = self._tensors(run.values, self._event_columns)
            histories.append(History(events, pairs, pairs.tensor(pair_signals), contrast))
        rows = rows | {"signals": np.concatenate(row_signals, axis=1, dtype=np.float32) * _GAIN}
        return Batch(self._tensors(rows, self._row_columns), tuple(histories))

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        schema = self.encoder.schema
        fields = [Field("item", schema.item, of_item=True, codes=len(self.encoder.items))]
        for column in schema.columns:
            codec = self.encoder.codecs[column.slot]
            sizes = (len(codec), 0) if isinstance(codec, Vocabulary) else (0, codec.dimension + 1)
            given = not schema.prepared or column.origin != "log" or bool(column.feature.history)
            fields.append(Field(column.slot, column.name, column.side == "item" and given, *sizes))
        if isinstance(users := self.encoder.codecs.get("user"), Vocabulary):
            fields.append(Field("user", schema.user or "", of_item=False, codes=len(users)))
        return tuple(fields)

    def inputs(self) -> Inputs:
        outcome, sequences = self.encoder.codecs.get("outcome"), len(self.encoder.horizon.lengths)
        outcomes = len(outcome) if isinstance(outcome, Vocabulary) else 2
        counters = len(COUNTERS) * ("counters" in self.signals)
        matches = (1 + len(self._matched)) * ("summaries" in self.signals)
        summaries = matches and signals.summary_width(self._labels, bool(counters), matches)
        return Inputs(
            fields=self.fields,
            sequences=sequences,
            outcomes=outcomes * self._labels,
            pair_signals=signals.RECENCIES * ("recency" in self.signals) + matches,
            row_signals=counters + sequences * summaries,
        )

    def _signals(self, rows: Arrays, events: Arrays, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """Numbers for each pair, and for each row."""
        for_pairs = [np.zeros((0, pairs.count), np.float32)]
        for_rows = np.zeros((len(pairs.lengths), 0), np.float32)
        if "recency" in self.signals or "summaries" in self.signals:
            near = signals.recency(rows, events, pairs)
        if "recency" in self.signals:
            for_pairs.append(near)
        if "summaries" in self.signals:
            for_pairs.append(match := signals.matches(rows, events, pairs, self._matched))
            traits = signals.traits(events, self._labels, "counters" in self.signals)
            for_rows = signals.summaries(traits, pairs, near, match)
        return np.concatenate(for_pairs), for_rows

    @cached_property
    def _matched(self) -> list[str]:
        return [field.slot for field in self.fields[1:] if field.of_item and field.codes]

    @cached_property
    def _labels(self) -> bool:
        return "labels" in self.signals and "outcome" in self.encoder.codecs

    @cached_property
    def _row_columns(self) -> list[str]:
        return [*(field.slot for field in self.fields), "signals"]

    @cached_property
    def _event_columns(self) -> list[str]:
        slots = [field.slot for field in self.fields if field.of_item]
        return [*slots, "label", *(["outcome", "value"] if self._labels else [])]

    def _tensors(self, arrays: Arrays, names: list[str]) -> Tensors:
        def tensor(values: np.ndarray) -> torch.Tensor:
            values = values.astype(np.int64 if values.dtype.kind == "i" else np.float32, copy=False)
            return torch.from_numpy(values).to(self.device, non_blocking=True)

        return {name: tensor(arrays[name]) for name in names if name in arrays}
