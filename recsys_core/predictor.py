"""A saved model: raw values in, scores out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
import torch
from safetensors.torch import load_file, save_file

from recsys_core import machine
from recsys_core.batching import Batcher
from recsys_core.card import Card
from recsys_core.data.counters import Counters
from recsys_core.data.encoder import Encoder
from recsys_core.data.requests import request_segments
from recsys_core.models.network import Network
from recsys_core.scoring import Scorer


@dataclass(frozen=True)
class Predictor:
    card: Card
    encoder: Encoder
    scorer: Scorer

    @classmethod
    def load(cls, folder: Path | str, device: str = "cpu") -> Self:
        folder = Path(folder)
        card, encoder = Card.read(folder), Encoder.load(folder / "encoder")
        machine.reuse_memory()
        batcher = Batcher(encoder, card.model.signals, machine.pick_device(device))
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
            network = Network(batcher.inputs(), card.model)
        network.load_state_dict(load_file(folder / "weights.safetensors"))
        counters = Counters.load(folder / "counters.safetensors")
        return cls(card, encoder, Scorer(network.to(batcher.device), batcher, counters))

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One `score` for each row of raw values, under the recipe's own column names."""
        raw = pa.Table.from_pandas(frame, preserve_index=False)
        scores = self.scorer.scores(request_segments(raw, self.encoder))
        return pd.DataFrame({"score": scores}, index=frame.index)


def save_model(
    folder: Path, card: Card, network: Network, encoder: Encoder, counters: Counters
) -> None:
    folder.mkdir()
    card.write(folder)
    save_file(network.state_dict(), folder / "weights.safetensors")
    encoder.save(folder / "encoder")
    counters.final.save(folder / "counters.safetensors")
