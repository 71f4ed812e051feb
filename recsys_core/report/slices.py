"""AUC within kinds of rows, which shows where a model earns its figure."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from recsys_core.data import bans
from recsys_core.data.dataset import Dataset
from recsys_core.data.splitting import TRAIN
from recsys_core.data.surveying import trained_items
from recsys_core.metrics import auc
from recsys_core.report.rows import Rows

FEWEST = 10
"""A slice with fewer positives or negatives than this gets no AUC."""
_LENGTHS = 0, 1, 5, 10, 20, 50, 100, 200


@dataclass(frozen=True)
class Slice:
    name: str
    rows: int
    aucs: list[float]
    """One for each contender."""


def by_history_length(rows: Rows, lengths: np.ndarray) -> list[Slice]:
    longest = int(lengths.max())
    edges = [*(edge for edge in _LENGTHS if edge <= longest), longest + 1]
    masks = {
        f"{low}" if high == low + 1 else f"{low}-{high - 1}": (low <= lengths) & (lengths < high)
        for low, high in pairwise(edges)
    }
    return [_slice(name, rows, mask) for name, mask in masks.items() if mask.any()]


def by_novelty(rows: Rows, dataset: Dataset, split: str) -> list[Slice]:
    known_user, known_item, repeated = _familiarity(dataset, split)
    masks = {"known users": known_user, "new users": ~known_user} if rows.users is not None else {}
    masks |= {"known items": known_item, "new items": ~known_item}
    masks |= {"repeated items": repeated, "first-time items": ~repeated}
    return [_slice(name, rows, mask) for name, mask in masks.items()]


def _familiarity(dataset: Dataset, split: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: whether training had its user, and its item, and the user had met the item."""
    items, known_user, repeated = [], [], []
    for rows, events in zip(dataset.parts(f"{split}-rows"), dataset.parts("events"), strict=True):
        user, item = (rows[name].to_numpy() for name in ("user_key", "item_key"))
        users, training = events["user_key"].to_numpy(), events["split"].to_numpy() == TRAIN
        known_user.append(_among(user, users[training]))
        theirs = events.filter(_among(users, user))
        repeated.append(bans.repeated(rows, theirs, dataset.encoder.schema))
        items.append(item)
    known_item = _among(np.concatenate(items), trained_items(dataset.parts("events")))
    return np.concatenate(known_user), known_item, np.concatenate(repeated)


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pd.Index(keys).isin(others)


def _slice(name: str, rows: Rows, mask: np.ndarray) -> Slice:
    labels = rows.labels[mask]
    enough = FEWEST <= labels.sum() <= len(labels) - FEWEST
    aucs = [auc(labels, c.scores[mask]) if enough else np.nan for c in rows.contenders]
    return Slice(name, len(labels), aucs)
