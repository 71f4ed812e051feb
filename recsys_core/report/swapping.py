"""What the history adds: the same rows, scored again with other users' histories."""

from dataclasses import dataclass, replace

import numpy as np

from recsys_core.bootstrap import Bootstrap, Estimate
from recsys_core.data.dataset import Dataset
from recsys_core.data.ragged import Ragged, take
from recsys_core.data.segments import Segments
from recsys_core.metrics import auc
from recsys_core.report.comparison import RESAMPLES
from recsys_core.report.rows import Rows
from recsys_core.scoring import Scorer

SWAPPED_ROWS = 8000


@dataclass(frozen=True)
class Swap:
    rows: int
    own_auc: float
    swapped_auc: float
    gain: Estimate


def swap(
    scorer: Scorer, dataset: Dataset, split: str, rows: Rows, confidence: float
) -> Swap | None:
    """For the best model. None where there are no two users to swap, or no two labels."""
    segments, places = _sample(dataset, split)
    swapped, moved = exchanged(segments)
    chosen = rows.only(places[moved])
    if np.isnan(own := auc(chosen.labels, chosen.best.scores)):
        return None
    scores = scorer.scores(swapped)[moved]
    bootstrap = Bootstrap(chosen.labels, chosen.users, confidence, RESAMPLES)
    gain = bootstrap.difference("auc", chosen.best.scores, scores)
    return Swap(len(chosen), own, auc(chosen.labels, scores), gain)


def exchanged(segments: Segments) -> tuple[Segments, np.ndarray]:
    """Move each row in front of another's history. Also says which rows got another user's.

    A history keeps its length and its row's time, so that its events are as old as they were.
    """
    rows = segments.rows.values | {"index": np.arange(segments.samples)}
    by_user = rows["user_key"].argsort(kind="stable")
    incoming = np.roll(by_user, len(by_user) // 2)[by_user.argsort()]
    staying = rows.keys() & {"skip", "length", "time"}
    values = take(rows, incoming) | {name: rows[name] for name in staying}
    moved = (values["user_key"] != rows["user_key"])[incoming.argsort()]
    return replace(segments, rows=Ragged(values, segments.rows.offsets)), moved


def _sample(dataset: Dataset, split: str) -> tuple[Segments, np.ndarray]:
    """Random segments, and the place of each of their rows in the split."""
    random, share = np.random.default_rng(0), SWAPPED_ROWS / dataset.rows[split]
    parts, places, before = [], [], 0
    for part in dataset.held_out(split):
        parts.append(part.take(np.flatnonzero(random.random(len(part)) < share)))
        places.append(before + parts[-1].rows.values["index"])
        before += part.samples
    return Segments.concatenate(parts), np.concatenate(places)
