"""Training's progress: a bar on a terminal and in Prefect's UI, and log lines in a long epoch."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast
from uuid import UUID

from prefect.artifacts import create_progress_artifact, update_progress_artifact

from recsys_core.card import Progress
from recsys_core.report.notes import span
from tasks import display

log = logging.getLogger(__name__)

PREFECT_SECONDS, LOG_SECONDS = 5, 60


@contextmanager
def training_progress(model: str) -> Iterator[Callable[[Progress], None]]:
    watcher = _Watcher(model)
    yield watcher.observe
    watcher.tell_prefect(1, f"stopped after epoch {watcher.epoch}" if watcher.epoch else "trained")


class _Watcher:
    def __init__(self, model: str) -> None:
        self.model, self.epoch = model, 0
        self.artifact: UUID | None = None
        self.unreachable = False
        self.began = self.logged = time.monotonic()
        self.told = float("-inf")

    def observe(self, progress: Progress) -> None:
        now, share = time.monotonic(), progress.done / progress.total
        self.epoch = progress.epoch
        if progress.finished or not progress.done:  # the time to start up is no guide
            self.began = self.logged = now
            return
        text = f"epoch {progress.epoch} of at most {progress.epochs}"
        estimate = f"{text}, {span((now - self.began) * (1 - share) / share)} left in it"
        display.advance(share, estimate)
        if now - self.logged > LOG_SECONDS:
            self.logged = now
            log.info("%s: %s", self.model, estimate)
        if now - self.told > PREFECT_SECONDS:
            self.told = now
            self.tell_prefect((progress.epoch - 1 + share) / progress.epochs, text)

    def tell_prefect(self, share: float, text: str) -> None:
        """A server that is away must not stop the training, nor hold it up again and again."""
        if self.unreachable:
            return
        text = f"{self.model}: {text}"
        try:
            if self.artifact:
                update_progress_artifact(self.artifact, 100 * share, text)
            else:
                self.artifact = cast(UUID, create_progress_artifact(100 * share, None, text))
        except Exception as error:
            self.unreachable = True
            log.warning("Prefect will not show the progress of %s: %s", self.model, error)
