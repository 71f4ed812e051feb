"""A simulated click log whose best possible AUC is known.

Each user has a few lasting interests among the topics, and one passing mood that now and then
drifts to the next topic along a fixed cycle. The items shown lean towards the mood. A click is
likelier on a lasting interest, which takes attention to see, and on the topic that the mood is
heading for, which takes the order of events to see.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from recsys_core.data.ragged import offsets_of, positions
from recsys_core.errors import BadInput
from recsys_core.folders import drafting

_TOPICS, _INTERESTS = 24, 4
_EVENTS_PER_USER, _EVENTS_PER_ITEM, _EVENTS_PER_FILE = 40, 100, 1_000_000
_START, _SPAN = 1_767_225_600, 60 * 86_400
_DRIFT = 0.2
_MIN_EVENTS = 100


@dataclass(frozen=True)
class Signal:
    """What each cause adds to a click's log-odds. With all at 0, labels are noise."""

    interest: float = 2.5
    order: float = 2.5
    quality: float = 0.5


@dataclass(frozen=True)
class Simulation:
    recipe: Path
    best_auc: float
    """Of the true click probabilities, which no model can beat but by luck."""


def simulate(folder: Path, events: int, seed: int = 0, signal: Signal | None = None) -> Simulation:
    """Write `log/`, `items.parquet` and `recipe.yaml`, a million events at a time."""
    if events < _MIN_EVENTS:
        raise BadInput(f"Cannot simulate {events} events; ask for at least {_MIN_EVENTS}.")
    if taken := [n for n in ("log", "items.parquet", "recipe.yaml") if (folder / n).exists()]:
        raise BadInput(f"{folder} already holds {taken[0]}; choose another folder.")
    random = np.random.default_rng(seed)
    quality = random.normal(size=(max(2, events // _EVENTS_PER_ITEM // _TOPICS), _TOPICS))
    ranking = np.zeros((2, 1000))
    with drafting(folder / "log") as draft:
        draft.mkdir()
        for done in range(0, events, _EVENTS_PER_FILE):
            size = min(_EVENTS_PER_FILE, events - done)
            log, chances = _users(
                random, size, done // _EVENTS_PER_USER, quality, signal or Signal()
            )
            pq.write_table(log, draft / f"{done // _EVENTS_PER_FILE:05}.parquet")
            np.add.at(ranking, (log["clicked"].to_numpy(), (chances * 999).astype(int)), 1)
    items = np.arange(quality.size)
    pq.write_table(pa.table({"item": items, "topic": items % _TOPICS}), folder / "items.parquet")
    (folder / "recipe.yaml").write_text(_recipe(), "utf-8")
    return Simulation(folder / "recipe.yaml", _auc(*ranking))


def _users(
    random: np.random.Generator, events: int, first_user: int, quality: np.ndarray, signal: Signal
) -> tuple[pa.Table, np.ndarray]:
    """The whole logs of some new users, and each event's true chance of a click."""
    users = max(1, events // _EVENTS_PER_USER)
    lengths = random.multinomial(events, random.dirichlet(np.full(users, 3.0)))
    user = np.arange(users).repeat(lengths)
    interests = random.integers(_TOPICS, size=(users, _INTERESTS))[user]
    drifts = np.append(0, (random.random(events) < _DRIFT).cumsum())
    drifted = drifts[1:] - drifts[offsets_of(lengths)[user]]
    mood = (random.integers(_TOPICS, size=users)[user] + drifted) % _TOPICS
    ahead = (mood + 1) % _TOPICS

    liked = interests[np.arange(events), random.integers(_INTERESTS, size=events)]
    offers = [mood, ahead, liked, random.integers(_TOPICS, size=events)]
    topic = np.choose(random.choice(4, events, p=[0.35, 0.15, 0.3, 0.2]), offers)
    rank = (random.random(events) ** 2 * len(quality)).astype(np.int64)
    odds = (
        signal.interest * ((interests == topic[:, None]).any(axis=1) - 0.5)
        + signal.order * ((topic == ahead) - 0.3)
        + signal.quality * quality[rank, topic]
    )
    chances = 1 / (1 + np.exp(-odds))
    moments = (positions(lengths) + random.random(events)) / lengths[user]
    log = {
        "user": first_user + user,
        "item": rank * _TOPICS + topic,
        "time": _START + (moments * _SPAN).astype(np.int64),
        "clicked": (random.random(events) < chances).astype(np.int8),
    }
    return pa.table(log), chances


def _auc(negatives: np.ndarray, positives: np.ndarray) -> float:
    """From histograms of the scores."""
    beaten = negatives.cumsum() - negatives / 2
    return float(positives @ beaten / (positives.sum() * negatives.sum()))


def _recipe() -> str:
    data = {"path": "log", "user": "user", "item": "item", "time": "time"}
    tables = {"label": {"column": "clicked"}, "items": {"path": "items.parquet", "key": "item"}}
    recipe = {"name": "simulated", "data": data | tables, "features": {"item": {"topic": "sparse"}}}
    return "# This log is simulated.\n" + yaml.safe_dump(recipe, sort_keys=False)
