"""Training's progress, as a bar on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from recsys_core.card import Progress


@contextmanager
def training_progress(model: str) -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True)
    bars = progress.Progress(console=console, transient=True, disable=not console.is_terminal)

    def observe(now: Progress) -> None:
        description = f"{model}, epoch {now.epoch} of at most {now.epochs}"
        bars.update(bar, description=description, completed=now.done, total=now.total)

    with bars:
        bar = bars.add_task(model, total=None)
        yield observe
