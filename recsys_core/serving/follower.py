"""Keeps the champion loaded. Whatever goes wrong, the model in service stays in service."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread

import numpy as np

from recsys_core.data.requests import PREFIX, history_columns, row_columns
from recsys_core.data.schema import Schema
from recsys_core.predictor import Predictor

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
RETRY_SECONDS = 15.0
_WARM_UP_CANDIDATES = 500


@dataclass(frozen=True)
class InService:
    version: int
    predictor: Predictor


class Follower:
    def __init__(self, champion: Callable[[], int], load: Callable[[int], Predictor]) -> None:
        """`champion` asks the registry for a version number, and `load` fetches a version."""
        self._champion, self._load = champion, load
        self._failed: tuple[int | None, float] = None, -math.inf
        self.problem: str | None = None
        """Why the champion may not be the one in service."""
        self.current = self._ready(champion())
        """Read once per request, so that a reply's scores and its version belong together."""

    def look(self) -> None:
        try:
            wanted = self._champion()
        except Exception as error:
            self._report("The registry names no champion, or cannot be read.", error)
            return
        if wanted == self.current.version:
            self.problem = None
        elif wanted != self._failed[0] or time.monotonic() > self._failed[1] + RETRY_SECONDS:
            self._swap(wanted)

    @contextmanager
    def following(self) -> Iterator[None]:
        """In a daemon thread, since a registry that hangs must not keep the server from ending."""
        stop = Event()

        def watch() -> None:
            while not stop.wait(POLL_SECONDS):
                self.look()

        Thread(target=watch, name="follower", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _swap(self, version: int) -> None:
        try:
            self.current, self.problem = self._ready(version), None
            logger.info("Now serving version %d.", version)
        except Exception as error:
            self._failed = version, time.monotonic()
            self._report(f"The champion, version {version}, cannot be loaded.", error)

    def _ready(self, version: int) -> InService:
        predictor = self._load(version)
        warm_up(predictor)
        return InService(version, predictor)

    def _report(self, problem: str, error: Exception) -> None:
        """The cause may name paths and hosts, so it goes to the log alone."""
        if problem != self.problem:
            logger.warning("%s Still serving version %d. %s", problem, self.current.version, error)
        self.problem = problem


def warm_up(predictor: Predictor) -> None:
    """Pay for the lookup tables and the kernels before a request does, and try the model out."""
    schema, length = predictor.encoder.schema, max(predictor.encoder.horizon.lengths)
    candidate = dict.fromkeys(row_columns(schema).values()) | {schema.item: "item"}
    if not schema.prepared:
        candidate[str(schema.time)] = "2100-01-01"
    history = {name: [value] * length for name, value in _past_event(schema).items()}
    scores = predictor.scores(*predictor.candidate_rows(history, [candidate] * _WARM_UP_CANDIDATES))
    if not np.isfinite(scores).all():
        raise ValueError("Its scores are not numbers.")


def _past_event(schema: Schema) -> dict[str, object]:
    """One that is positive, and in a behaviour sequence."""
    event: dict[str, object] = dict.fromkeys(history_columns(schema))
    if schema.prepared:
        return event | dict.fromkeys(schema.history, "item")
    for rule in filter(None, [*schema.sequences.values(), schema.label]):
        number = 1 if rule.at_least is None else rule.at_least
        event[PREFIX + rule.column] = rule.values[0] if rule.values else number
    return event | {PREFIX + schema.item: "item", f"{PREFIX}{schema.time}": "2000-01-01"}
