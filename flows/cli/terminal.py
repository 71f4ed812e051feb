"""The options that commands share, and where their words go."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from recsys_core.report.notes import cell

RecipePath = Annotated[Path, typer.Argument(metavar="RECIPE", help="A recipe file.")]
OptionalRecipe = Annotated[
    Path | None,
    typer.Argument(metavar="[RECIPE]", help="A recipe file. Left out, a demo on simulated data."),
]
Name = Annotated[str, typer.Argument(help="The recipe's name.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="a.b=value", help="Change a recipe key. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def answer(text: str, data: dict[str, Any], as_json: bool) -> None:
    """A command's result. With `--json`, standard output holds the object and nothing else."""
    if as_json:
        say(text)
    print(json.dumps(data, default=str) if as_json else text, flush=True)


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def show_logs() -> None:
    """Print our own log lines. Prefect's, with its tracebacks, go to its UI alone."""
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "recsys_core,tasks")
    for name in "recsys_core", "tasks", "flows":
        logger = logging.getLogger(name)
        logger.addHandler(_Say())
        logger.propagate = False


class _Say(logging.Handler):
    """Looks standard error up each time, since a progress bar replaces it while it is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
