"""Starting from an earlier model: its weights, and mostly the events that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from recsys_core.card import Card
from recsys_core.data.codecs import FIRST_ID, UNKNOWN, Vocabulary
from recsys_core.data.dataset import Dataset
from recsys_core.data.encoder import Encoder
from recsys_core.data.segments import Segments
from recsys_core.models.embeddings import Outcomes, Table
from recsys_core.models.network import Network
from recsys_core.predictor import Predictor
from recsys_core.recipe.modelling import Model, Training

_REPLAY = 5
"""An epoch replays one in this many of the older segments."""
_CAUTION = 0.25
"""Weights that are already trained learn at this share of the usual rates."""


@dataclass(frozen=True)
class WarmStart:
    parent: Path
    encoder: Encoder
    """That of the new dataset."""
    since: int
    samples: int

    @classmethod
    def plan(cls, folder: Path, dataset: Dataset, model: Model) -> Self | None:
        """None where the parent is another network, or has seen rows that are now held out."""
        card, overview = Card.read(folder), dataset.overview
        since, held_out = card.trained_until, overview.splits["valid"].first_time
        if card.model != model or overview.split_by != "time" or since is None or held_out is None:
            return None
        ours, theirs = dataset.encoder, Encoder.load(folder / "encoder")
        if since >= held_out or (ours.schema, ours.horizon) != (theirs.schema, theirs.horizon):
            return None
        events = overview.splits["train"].events
        old = sum(int((part["time"].to_numpy() <= since).sum()) for part in dataset.parts("events"))
        share = (events - old + old / _REPLAY) / events
        return cls(folder, ours, since, round(share * dataset.rows["train"]))

    @staticmethod
    def settings(usual: Training) -> Training:
        rates = {
            name: getattr(usual, name) * _CAUTION for name in ("learning_rate", "embedding_rate")
        }
        return usual.model_copy(update=rates)

    def thin(self, parts: Iterator[Segments]) -> Iterator[Segments]:
        """The segments with a new row, and some of the rest. They come shuffled."""
        for segments in parts:
            newest = np.maximum.reduceat(segments.rows.values["time"], segments.rows.offsets[:-1])
            replayed = np.arange(len(segments)) % _REPLAY == 0
            yield segments.take(np.flatnonzero((newest > self.since) | replayed))

    def initialise(self, network: Network) -> None:
        """Copy the weights. Vectors go by raw id, and a new id starts as the unknown one."""
        parent = Predictor.load(self.parent)
        weights = parent.scorer.network.state_dict()
        weights["calibration"] = network.calibration
        for path, module in network.named_modules():
            if isinstance(module, Table | Outcomes):
                ours, theirs = (e.codecs[module.slot] for e in (self.encoder, parent.encoder))
                if isinstance(ours, Vocabulary) and isinstance(theirs, Vocabulary):
                    rows = torch.from_numpy(_former_codes(ours, theirs))
                    for name, weight in module.named_parameters(path):
                        weights[name] = weights[name][rows] if weight.ndim == 2 else weights[name]
        network.load_state_dict(weights)


def _former_codes(now: Vocabulary, before: Vocabulary) -> np.ndarray:
    hashed = np.arange(len(before) - now.hashed, len(before))
    if now.hashed != before.hashed:
        hashed = np.full(now.hashed, UNKNOWN)
    return np.concatenate([np.arange(FIRST_ID), before.codes(now.keys.to_numpy()), hashed])
