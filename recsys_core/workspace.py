"""The folder in which the jobs of one recipe name work, and the locks that let them share it."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock, ReadWriteLock, Timeout

from recsys_core.folders import home

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    """All of it can be rebuilt. The system frees a lock when its holder dies."""

    root: Path

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(home() / "work" / name)

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def parsed(self) -> Path:
        return self.root / "parsed"

    @property
    def runs(self) -> Path:
        """One folder per retrain, with each model's checkpoints, weights and predictions."""
        return self.root / "runs"

    @property
    def searches(self) -> Path:
        """One small folder per search of `recsys tune`, with its finished trials."""
        return self.root / "searches"

    @property
    def champions(self) -> Path:
        """Copies of registered models."""
        return self.root / "champions"

    @contextmanager
    def turn(self, at: Literal["retrain", "registry", "tune"]) -> Iterator[None]:
        """Wait until no other process is at this job."""
        lock = FileLock(self._lock_file(at))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.info("Waiting for another process that works on %s", self.root.name)
            lock.acquire(poll_interval=0.2)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold off pruning. For jobs that read the workspace outside a retrain's turn."""
        with closing(self._usage()) as lock, lock.read_lock():
            yield

    @contextmanager
    def unused(self) -> Iterator[None]:
        """Keep other jobs out, or raise `filelock.Timeout` where one is in."""
        with closing(self._usage()) as lock, lock.write_lock(blocking=False):
            yield

    def _usage(self) -> ReadWriteLock:
        return ReadWriteLock(self._lock_file("usage"), is_singleton=False)

    def _lock_file(self, name: str) -> Path:
        self.root.mkdir(parents=True, exist_ok=True)
        return self.root / f"{name}.lock"
