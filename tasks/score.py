"""Scores a file with the champion, or with another logged model."""

import logging
import time
from pathlib import Path

from recsys_core.batch.scoring import Observer, Scored, score_file
from recsys_core.recipe import Recipe
from recsys_core.workspace import Workspace
from tasks import display
from tasks.machines import Machines
from tasks.recipes import with_secrets
from tasks.step import step
from tasks.tracking.logged_model import load_predictor
from tasks.tracking.registry import Registry

log = logging.getLogger(__name__)

LOG_SECONDS = 30


@step("find champion")
def champion_uri(name: str) -> str:
    """By its number, so that the run says which version it used."""
    registry = Registry(name)
    return registry.uri(registry.in_service())


@step("score")
def score_rows(
    recipe: Recipe, model: str, source: str, target: Path, top_k: int | None, machines: Machines
) -> Scored:
    log.info("Scoring with %s.", model)
    predictor, workspace = load_predictor(model), Workspace.of(recipe.name)
    with workspace.in_use():
        source, cache = with_secrets(source), workspace.parsed
        return score_file(
            predictor, recipe, source, target, cache, top_k, _progress(), machines.spread
        )


def _progress() -> Observer:
    """A bar on a terminal, and now and then a line in the log."""
    logged = time.monotonic()

    def observe(done: int, total: int) -> None:
        nonlocal logged
        text = f"{done:,} of {total:,} rows"
        display.advance(done / max(total, 1), text)
        if done == total or time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            log.info("Scored %s.", text)

    return observe
