"""Ingestion by itself. The next retrain on the same data reuses its dataset."""

from pathlib import Path

from prefect import flow

from flows.cluster import machines_for
from recsys_core.pruning import tidy_turn
from recsys_core.workspace import Workspace
from tasks.champion import find_champion
from tasks.events import announce_failure
from tasks.ingest import ingest_log
from tasks.recipes import read_recipe


@flow(on_failure=[announce_failure], on_crashed=[announce_failure], persist_result=False)
def ingest(recipe: str = "", overrides: list[str] | None = None) -> Path:
    """Encode and pad the recipe's log into Parquet.

    Args:
        recipe: The path of a recipe. Left empty, the demo on simulated data.
        overrides: Recipe keys to change, each as `a.b=value`.
    """
    settings = read_recipe(recipe, overrides)
    with (
        tidy_turn(Workspace.of(settings.name), settings.retention),
        machines_for(settings) as machines,
    ):
        return ingest_log(settings, find_champion(settings), machines)
