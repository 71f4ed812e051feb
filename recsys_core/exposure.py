"""Which rows a model has seen, so that it is never judged on them.

Under a time split that is everything up to a moment. Under any other, the rows are listed.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
from safetensors.numpy import load_file, save_file

from recsys_core.card import Card
from recsys_core.data.dataset import Dataset
from recsys_core.data.encoder import Encoder
from recsys_core.data.splitting import TEST, TRAIN

_SEEN = "seen.safetensors"


def record(dataset: Dataset, model_folder: Path) -> None:
    if dataset.overview.split_by != "time":
        splits, filled = dataset.overview.splits, 0
        seen = np.empty(splits["train"].events + splits["valid"].events, np.uint64)
        for part in dataset.parts("events").select("identity", "split"):
            some = part["identity"].to_numpy()[part["split"].to_numpy() != TEST]
            seen[filled : filled + len(some)] = some
            filled += len(some)
        seen.sort()
        save_file({"identity": seen}, model_folder / _SEEN)


def unseen(model_folder: Path, dataset: Dataset) -> np.ndarray:
    """Which test rows the model and its ancestors were neither trained nor selected on."""
    card, rows = Card.read(model_folder), dataset.held_out_rows("test")
    if card.overview.split_by != "time":
        return ~_among(rows, _seen(model_folder))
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
    seen, training = _seen(model_folder), dataset.parts("events").only(TRAIN, "identity")
    return any(not _among(part, seen).all() for part in training)


def _seen(model_folder: Path) -> np.ndarray:
    """Identities, in order."""
    return load_file(model_folder / _SEEN)["identity"]


def _among(rows: pa.Table, seen: np.ndarray) -> np.ndarray:
    identities = rows["identity"].to_numpy()
    return seen.take(seen.searchsorted(identities), mode="clip") == identities


def unknown_share(model_folder: Path, dataset: Dataset) -> float:
    """The share of the newest held-out rows whose item has no vector of its own in the model."""
    rows = dataset.held_out_rows("test" if dataset.rows["test"] else "valid")
    known = Encoder.load(model_folder / "encoder").items.keys
    return float((known.get_indexer(rows["item_key"].to_numpy()) < 0).mean())
