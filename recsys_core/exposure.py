"""Which rows a model has seen, so that it is never judged on them.

Under a time split that is everything up to a moment. Under any other, the rows are listed.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from recsys_core.card import Card
from recsys_core.data.dataset import Dataset
from recsys_core.data.encoder import Encoder
from recsys_core.data.splitting import TEST, TRAIN

_SEEN = "seen.safetensors"


def record(dataset: Dataset, model_folder: Path) -> None:
    if dataset.overview.split_by != "time":
        parts = dataset.parts("events")
        seen = [part["identity"].to_numpy()[part["split"].to_numpy() != TEST] for part in parts]
        save_file({"identity": np.unique(np.concatenate(seen))}, model_folder / _SEEN)


def unseen(model_folder: Path, dataset: Dataset) -> np.ndarray:
    """Which test rows the model and its ancestors were neither trained nor selected on."""
    card, rows = Card.read(model_folder), dataset.held_out_rows("test")
    if card.overview.split_by != "time":
        return ~np.isin(rows["identity"], load_file(model_folder / _SEEN)["identity"])
    timed = dataset.encoder.schema.time is not None
    return (rows["time"].to_numpy() > card.selected_until) & timed


def has_newer_data(dataset: Dataset, model_folder: Path) -> bool:
    """Whether the log has changed, and its training events go beyond those that the model saw."""
    card = Card.read(model_folder)
    if card.data_digest == dataset.data_digest:
        return False
    newest = dataset.overview.splits["train"].last_time
    if card.overview.split_by == "time":
        return newest is not None and card.trained_until is not None and newest > card.trained_until
    seen = load_file(model_folder / _SEEN)["identity"]
    training = dataset.parts("events").only(TRAIN)
    return any(not np.isin(part["identity"], seen).all() for part in training)


def unknown_share(model_folder: Path, dataset: Dataset) -> float:
    """The share of the newest held-out rows whose item has no vector of its own in the model."""
    rows = dataset.held_out_rows("test" if dataset.rows["test"] else "valid")
    known = Encoder.load(model_folder / "encoder").items.keys
    return float((known.get_indexer(rows["item_key"].to_numpy()) < 0).mean())
