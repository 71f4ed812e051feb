"""The line at the foot of a terminal that says what is going on. Elsewhere it draws nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

_lines: list[progress.Progress] = []


@contextmanager
def showing(activity: str) -> Iterator[None]:
    """A name, and the time spent so far."""
    console = Console(stderr=True)
    line = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(16),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not (console.is_interactive and console.file.isatty()),
    )
    line.add_task(activity, total=None, detail="")
    _lines.append(line)
    try:
        with line:
            yield
    finally:
        _lines.remove(line)


def advance(share: float, detail: str) -> None:
    """Fill the bar of the activity under way. A full one would stop its clock."""
    for line in _lines[-1:]:
        line.update(line.task_ids[0], total=1, completed=min(share, 0.999), detail=detail)
