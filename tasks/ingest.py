"""From the recipe's files to a dataset."""

from pathlib import Path

from recsys_core.data import ingest as core
from recsys_core.recipe import Recipe
from recsys_core.workspace import Workspace
from tasks.job import Champion
from tasks.machines import Machines
from tasks.step import step


@step("ingest")
def ingest_log(recipe: Recipe, champion: Champion | None, machines: Machines) -> Path:
    """Where the recipe leaves `history.events` open, the champion's choice stands."""
    root = Workspace.of(recipe.name).root
    dataset = core.ingest(recipe, root, machines.spread)
    kept = champion.card.history_events if champion and not recipe.history.events else None
    if kept and kept != dataset.overview.history_events:
        history = recipe.history.model_copy(update={"events": kept})
        dataset = core.ingest(recipe.model_copy(update={"history": history}), root, machines.spread)
    return dataset.path
