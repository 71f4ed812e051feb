"""Starting from an earlier model: its weights, and mostly the events that it has not seen."""

import os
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
from recsys_core.recipe.modelling import Model

_REPLAY = float(os.environ.get("REPLAY", 1.0))
"""Old events replayed in an epoch, for each new one."""
_LEAST_REPLAY = 0.02
"""The share of the old events that is replayed however few are new."""


@dataclass(frozen=True)
class WarmStart:
    parent: Predictor
    since: int
    replay: float
    """The share of the older segments that an epoch takes."""
    samples: int

    @classmethod
    def plan(cls, folder: Path, dataset: Dataset, model: Model) -> Self | None:
        """None where the parent is another network, or has seen rows that are now held out."""
        card, overview = Card.read(folder), dataset.overview
        since, held_out = card.trained_until, overview.splits["valid"].first_time
        if card.model != model or overview.split_by != "time" or since is None or held_out is None:
            return None
        parent = Predictor.load(folder)
        ours, theirs = dataset.encoder, parent.encoder
        if since >= held_out or (ours.schema, ours.horizon) != (theirs.schema, theirs.horizon):
            return None
        events = overview.splits["train"].events
        old = sum(int((part["time"].to_numpy() <= since).sum()) for part in dataset.parts("events"))
        replay = min(1, max(_LEAST_REPLAY, _REPLAY * (events - old) / max(old, 1)))
        share = (events - old + replay * old) / events
        return cls(parent, since, replay, round(share * dataset.rows["train"]))

    def thin(self, parts: Iterator[Segments]) -> Iterator[Segments]:
        """The segments with a new row, and some of the rest. They come shuffled."""
        for segments in parts:
            newest = np.maximum.reduceat(segments.rows.values["time"], segments.rows.offsets[:-1])
            replayed = np.diff(np.ceil(np.arange(len(segments) + 1) * self.replay)) > 0
            yield segments.take(np.flatnonzero((newest > self.since) | replayed))

    def initialise(self, network: Network, encoder: Encoder) -> None:
        """Copy the weights. Vectors go by raw id, and a new id starts as the unknown one."""
        weights = self.parent.scorer.network.state_dict()
        weights["calibration"] = network.calibration
        for path, module in network.named_modules():
            if isinstance(module, Table | Outcomes):
                ours, theirs = (e.codecs[module.slot] for e in (encoder, self.parent.encoder))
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
