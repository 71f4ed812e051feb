"""A simulated click log whose best possible AUC is known.

A user's mood wanders among the topics: it stays, drifts on to the next topic along a fixed
cycle, returns to one of a few lasting interests, or jumps. Within each topic the user favours one
brand, and is mostly shown that one. A click is likelier

    on a lasting interest                 which pooling the history can see
    on the topic's favoured brand         which takes attention to the events of that topic
    on the topic after the last one       which takes the order of events
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from recsys_core.data.ragged import positions
from recsys_core.errors import BadInput
from recsys_core.folders import drafting

_TOPICS, _BRANDS, _INTERESTS = 8, 2, 2
_KINDS = _TOPICS * _BRANDS
_EVENTS_PER_USER, _EVENTS_PER_ITEM, _EVENTS_PER_FILE = 40, 100, 1_000_000
_START, _SPAN = 1_767_225_600, 60 * 86_400
_STAY, _DRIFT, _RETURN, _JUMP = range(4)
_MOVES = 0.25, 0.3, 0.3, 0.15
_LOYALTY = 0.7
_MIN_EVENTS = 100


@dataclass(frozen=True)
class Signal:
    """What each cause adds to a click's log-odds. With all at 0, labels are noise."""

    interest: float = 1.5
    brand: float = 3.0
    order: float = 3.0
    quality: float = 0.5


@dataclass(frozen=True)
class Simulation:
    recipe: Path
    best_auc: float
    """Of the true click probabilities, which no model can beat but by luck."""


def simulate(
    folder: Path,
    events: int,
    seed: int = 0,
    signal: Signal | None = None,
    users: int | None = None,
    items: int | None = None,
) -> Simulation:
    """Write `log/`, `items.parquet` and `recipe.yaml`, a million events at a time.

    A few of the `users` and `items` may have no event.
    """
    if events < _MIN_EVENTS:
        raise BadInput(f"Cannot simulate {events} events; ask for at least {_MIN_EVENTS}.")
    if users and users > events:
        raise BadInput(f"Cannot simulate {users:,} users with only {events:,} events.")
    if taken := [n for n in ("log", "items.parquet", "recipe.yaml") if (folder / n).exists()]:
        raise BadInput(f"{folder} already holds {taken[0]}; choose another folder.")
    random = np.random.default_rng(seed)
    quality = random.normal(size=(max(2, (items or events // _EVENTS_PER_ITEM) // _KINDS), _KINDS))
    ranking = np.zeros((2, 1000))
    with drafting(folder / "log") as draft:
        draft.mkdir()
        for done in range(0, events, _EVENTS_PER_FILE):
            size = min(_EVENTS_PER_FILE, events - done)
            first, stop = (
                n * users // events if users else n // _EVENTS_PER_USER for n in (done, done + size)
            )
            log, chances = _users(random, size, range(first, stop), quality, signal or Signal())
            pq.write_table(log, draft / f"{done // _EVENTS_PER_FILE:05}.parquet")
            np.add.at(ranking, (log["clicked"].to_numpy(), (chances * 999).astype(int)), 1)
    ids = np.arange(quality.size)
    table = pa.table({"item": ids, "topic": ids % _TOPICS, "brand": ids % _KINDS // _TOPICS})
    pq.write_table(table, folder / "items.parquet")
    (folder / "recipe.yaml").write_text(_recipe(), "utf-8")
    return Simulation(folder / "recipe.yaml", _auc(*ranking))


def _users(
    random: np.random.Generator, events: int, ids: range, quality: np.ndarray, signal: Signal
) -> tuple[pa.Table, np.ndarray]:
    """The whole logs of some new users, and each event's true chance of a click."""
    users = max(1, len(ids))
    lengths = random.multinomial(events, random.dirichlet(np.full(users, 3.0)))
    user = np.arange(users).repeat(lengths)
    interests = random.integers(_TOPICS, size=(users, _INTERESTS))[user]
    steps = positions(lengths)
    topic = _topics(random, interests, steps == 0)
    loyal = random.random(events) < _LOYALTY
    favoured = random.integers(_BRANDS, size=(users, _TOPICS))[user, topic]
    brand = (favoured + ~loyal * random.integers(1, _BRANDS, size=events)) % _BRANDS
    kind = brand * _TOPICS + topic
    rank = (random.random(events) ** 2 * len(quality)).astype(np.int64)
    follows = (steps > 0) & (topic == (np.roll(topic, 1) + 1) % _TOPICS)
    odds = (
        signal.interest * ((interests == topic[:, None]).any(axis=1) - 0.5)
        + signal.brand * (loyal - _LOYALTY)
        + signal.order * (follows - _MOVES[_DRIFT])
        + signal.quality * quality[rank, kind]
    )
    chances = 1 / (1 + np.exp(-odds))
    # The margin keeps a user's events in different seconds, so that none is hidden by a tie.
    moments = (steps + 0.9 * random.random(events)) / lengths[user]
    log = {
        "user": ids.start + user,
        "item": rank * _KINDS + kind,
        "time": _START + (moments * _SPAN).astype(np.int64),
        "clicked": (random.random(events) < chances).astype(np.int8),
    }
    return pa.table(log), chances


def _topics(random: np.random.Generator, interests: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Each event's topic: where the last return or jump landed, plus the drifts since."""
    events = np.arange(len(first))
    move = np.where(first, _RETURN, random.choice(len(_MOVES), len(events), p=_MOVES))
    liked = interests[events, random.integers(_INTERESTS, size=len(events))]
    landing = np.where(move == _JUMP, random.integers(_TOPICS, size=len(events)), liked)
    landed = np.maximum.accumulate(np.where(np.isin(move, (_STAY, _DRIFT)), 0, events))
    drifts = (move == _DRIFT).cumsum()
    return (landing[landed] + drifts - drifts[landed]) % _TOPICS


def _auc(negatives: np.ndarray, positives: np.ndarray) -> float:
    """From histograms of the scores."""
    beaten = negatives.cumsum() - negatives / 2
    return float(positives @ beaten / (positives.sum() * negatives.sum()))


def _recipe() -> str:
    data = {"path": "log", "user": "user", "item": "item", "time": "time"}
    tables = {"label": {"column": "clicked"}, "items": {"path": "items.parquet", "key": "item"}}
    features = {"item": {"topic": "sparse", "brand": "sparse"}}
    recipe = {"name": "simulated", "data": data | tables, "features": features}
    return "# This log is simulated.\n" + yaml.safe_dump(recipe, sort_keys=False)
