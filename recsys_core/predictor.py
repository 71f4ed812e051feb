"""A saved model: raw values in, scores out. Every way of using a model comes through here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from safetensors.torch import load_file, save_file

from recsys_core import machine
from recsys_core.batching import Batcher
from recsys_core.card import Card
from recsys_core.data import frames, names
from recsys_core.data.counters import Counters
from recsys_core.data.encoder import Encoder
from recsys_core.data.frames import Record
from recsys_core.data.parsing import cells_of
from recsys_core.data.ragged import ranges
from recsys_core.data.requests import Request, copied, input_columns, shared_columns
from recsys_core.data.values import BadValue
from recsys_core.errors import BadInput
from recsys_core.memory import reuse_memory
from recsys_core.models.network import Network
from recsys_core.scoring import Scorer

_EVENTS_PER_SLICE = 500_000


@dataclass(frozen=True)
class Predictor:
    card: Card
    encoder: Encoder
    scorer: Scorer

    @classmethod
    def load(cls, folder: Path | str, device: str = "cpu") -> Self:
        folder = Path(folder)
        card, encoder = Card.read(folder), Encoder.load(folder / "encoder")
        reuse_memory()
        batcher = Batcher(encoder, card.model.signals, machine.pick_device(device))
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
            network = Network(batcher.inputs(), card.model)
        network.load_state_dict(load_file(folder / "weights.safetensors"))
        counters = Counters.load(folder / "counters.safetensors")
        return cls(card, encoder, Scorer(network.to(batcher.device), batcher, counters))

    @cached_property
    def columns(self) -> list[str]:
        """The names that it reads."""
        return input_columns(self.encoder.schema)

    @property
    def rows_per_slice(self) -> int:
        """How many rows are encoded at once."""
        return max(1, _EVENTS_PER_SLICE // sum(self.encoder.horizon.lengths))

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One `score` for each row of raw values, under the recipe's own column names."""
        with naming_rows():
            return pd.DataFrame({"score": self.scores(self._table(frame))}, index=frame.index)

    def rank(
        self, row: Record | pd.Series, candidates: Sequence[Any], top_k: int | None = None
    ) -> pd.DataFrame:
        """The candidates and their `score`, best first, indexed by their place in the list.

        `row` holds what they share: the history, the time, and any user or context columns.
        A candidate is an item id, or a mapping of that and the item's features in the log.
        """
        if top_k is not None and top_k < 1:
            raise BadInput(f"top_k is {top_k}; ask for at least 1")
        records = self._records(candidates)
        with naming_rows():
            scores = self.scores(*self.candidate_rows(dict(row), records))
        best = best_first(scores, top_k)
        chosen = pd.DataFrame([records[place] for place in best], index=best, dtype=object)
        return chosen.infer_objects().assign(score=scores[best])

    def explain(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One line for each past event that a row's score rests on, with its attention `weight`."""
        with naming_rows():
            lines = self.attention(self._table(frame)).to_pandas()
        return lines.assign(row=frame.index[lines["row"]])

    def scores(self, raw: pa.Table, shared: pa.Table | None = None) -> np.ndarray:
        """`shared` is one row whose history stands for that of every row."""
        parts = [self.scorer.scores(part.segments()) for _, part in self._requests(raw, shared)]
        return np.concatenate([np.zeros(0), *parts])

    def attention(self, raw: pa.Table, shared: pa.Table | None = None) -> pa.Table:
        """`row`, `sequence`, the event's values as sent, and `weight`; by row, oldest first."""
        tables = [
            t for start, part in self._requests(raw, shared) for t in self._lines(part, start)
        ]
        if not tables:
            kinds = {"row": pa.int64(), "sequence": pa.string(), "weight": pa.float32()}
            return pa.schema(kinds).empty_table()
        return pa.concat_tables(tables, promote_options="default").sort_by("row")

    def candidate_rows(self, row: Record, candidates: Sequence[Any]) -> tuple[pa.Table, pa.Table]:
        """The `raw` and `shared` tables of a ranking."""
        shared = frames.from_records([row], self.columns)
        own = frames.from_records(self._records(candidates), self.columns)
        everywhere = np.zeros(len(own), np.int64)
        for name in shared_columns(self.encoder.schema):
            if names.position(name, own.column_names) is None:
                own = own.append_column(name, copied(cells_of(shared, name), everywhere, name))
        return own, shared

    def _records(self, candidates: Sequence[Any]) -> list[Record]:
        item = self.encoder.schema.item
        if isinstance(candidates, pd.DataFrame):
            return candidates.to_dict("records")
        return [each if isinstance(each, dict) else {item: each} for each in candidates]

    def _table(self, frame: pd.DataFrame) -> pa.Table:
        return frames.from_columns(frame.items(), len(frame), self.columns)

    def _requests(self, raw: pa.Table, shared: pa.Table | None) -> Iterator[tuple[int, Request]]:
        for start in range(0, len(raw), self.rows_per_slice):
            try:
                part = Request.parse(raw.slice(start, self.rows_per_slice), self.encoder, shared)
            except BadValue as error:
                error.row += start
                raise
            yield start, part

    def _lines(self, request: Request, start: int) -> Iterator[pa.Table]:
        schema = self.encoder.schema
        sequences = list(schema.history or schema.sequences or ["history"])
        sent = [request.sent(sequence) for sequence in range(len(sequences))]
        for batch, output in self.scorer.outputs(request.segments()):
            rows, lengths = (batch.rows.values[n].astype(np.int64) for n in ("index", "length"))
            for name, (events, stops), seen, weights in zip(
                sequences, sent, lengths.T, output.attention, strict=True
            ):
                lines = events.take(ranges(stops[rows] - seen, seen))
                lines = lines.add_column(0, "sequence", pa.repeat(name, len(lines)))
                lines = lines.add_column(0, "row", pa.array(start + rows.repeat(seen)))
                yield lines.append_column("weight", pa.array(weights.cpu().numpy()))


def best_first(scores: np.ndarray, top_k: int | None) -> np.ndarray:
    """The places of the highest scores. Equal ones keep their order."""
    return np.argsort(-scores, kind="stable")[:top_k]


@contextmanager
def naming_rows() -> Iterator[None]:
    """Say which row, counting from 0, an error about one cell is in."""
    try:
        yield
    except BadValue as error:
        raise BadInput(f"row {error.row:,}, {error}") from None


def save_model(
    folder: Path, card: Card, network: Network, encoder: Encoder, counters: Counters
) -> None:
    folder.mkdir()
    card.write(folder)
    save_file(network.state_dict(), folder / "weights.safetensors")
    encoder.save(folder / "encoder")
    counters.final.save(folder / "counters.safetensors")
