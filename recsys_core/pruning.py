"""Deletes the working material that later runs will not need."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from recsys_core.folders import DRAFT_SUFFIX
from recsys_core.recipe.operations import Retention
from recsys_core.workspace import Workspace

# We name things by their hash. Anything else was put there by someone else, and stays.
_FINISHED = re.compile(r"[0-9a-f]{12,}(\.parquet)?")
_UNFINISHED = re.compile(rf"\..+{re.escape(DRAFT_SUFFIX)}")

CHAMPIONS_KEPT = 2


@contextmanager
def tidy_turn(workspace: Workspace, retention: Retention) -> Iterator[None]:
    """A retrain's turn. It prunes first, for room, and last, however the retrain ends."""
    with workspace.turn("retrain"):
        prune(workspace, retention)
        try:
            yield
        finally:
            prune(workspace, retention)


def prune(workspace: Workspace, retention: Retention) -> None:
    """Call in a retrain's turn. Does nothing while another job uses the workspace."""
    with suppress(Timeout), workspace.unused():
        folders = workspace.datasets, workspace.parsed, workspace.runs, workspace.champions
        _delete(path for folder in folders for path in _newest_first(folder, _UNFINISHED))
        datasets = _newest_first(workspace.datasets)[retention.datasets :]
        if datasets:
            # Building any dataset that stays has touched its parsed files since then.
            since = _used(datasets[0])
            _delete(path for path in _newest_first(workspace.parsed) if _used(path) < since)
        _delete(datasets)
        _delete(_newest_first(workspace.runs)[retention.runs :])
        _delete(_newest_first(workspace.champions)[CHAMPIONS_KEPT:])


def _used(path: Path) -> int:
    return path.stat().st_mtime_ns


def _newest_first(folder: Path, name: re.Pattern[str] = _FINISHED) -> list[Path]:
    ours = [p for p in folder.glob("*") if name.fullmatch(p.name) and not p.is_symlink()]
    return sorted(ours, key=_used, reverse=True)


def _delete(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_file():
            path.unlink()
        elif path.name.endswith(DRAFT_SUFFIX):
            shutil.rmtree(path)
        else:  # renamed first, so that a kill leaves no half of a folder under a name in use
            shutil.rmtree(path.rename(path.with_name(f".{path.name}.old{DRAFT_SUFFIX}")))
