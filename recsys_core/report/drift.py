"""How the log changes over its own time, and since the champion's."""

from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq

from recsys_core.data.dataset import Dataset
from recsys_core.data.overview import Overview

_PERIODS = 40


@dataclass(frozen=True)
class Timeline:
    edges: np.ndarray
    """Of equally long periods, in microseconds."""
    events: np.ndarray
    positives: np.ndarray


def timeline(dataset: Dataset) -> Timeline | None:
    """None for a log that spans no time."""
    first, last = dataset.overview.first_time, dataset.overview.last_time
    if first is None or last is None or first == last:
        return None
    counts = np.zeros((2, _PERIODS))
    for part in range(dataset.manifest.parts):
        events = pq.read_table(dataset.parts("events").path(part), columns=["time", "label"])
        shares = (events["time"].to_numpy() - first) / (last - first)
        periods = np.minimum(shares * _PERIODS, _PERIODS - 1).astype(np.int64)
        for total, weights in zip(counts, [None, events["label"].to_numpy()], strict=True):
            total += np.bincount(periods, weights, minlength=_PERIODS)
    return Timeline(np.linspace(first, last, _PERIODS + 1), *counts)


def side_by_side(now: Overview, then: Overview | None) -> list[tuple[str, ...]]:
    """Each heading, with its text for this log and for the champion's."""
    if then is None:
        return [*now.lines()]
    before = dict(then.lines())
    return [(heading, text, before.get(heading, "")) for heading, text in now.lines()]
