"""`recsys run`."""

import os
from typing import Annotated, cast

import typer

from flows.cli.flow_runs import orchestrated
from flows.cli.terminal import Json, OptionalRecipe, Overrides, answer
from recsys_core.folders import home

Force = Annotated[bool, typer.Option("--force", help="Train even if nothing has changed.")]

TRAINING = "recsys_core.training", "recsys_core.assessment"
"""Imported while Prefect's server starts, where it is certain that they will be needed."""


def run(
    recipe: OptionalRecipe = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Ingest, train, evaluate and register."""
    from flows.cli.summary import summary
    from recsys_core.outcome import Outcome
    from recsys_core.recipe import load_recipe
    from tasks.recipes import as_parameter

    if recipe:
        load_recipe(recipe, overrides or ())  # a bad one is refused before anything starts
    public = as_parameter(overrides)
    with orchestrated("flows.retrain", *(TRAINING if force or _first_run() else ())):
        from flows.retrain import retrain

        path = str(recipe.absolute()) if recipe else ""
        outcome = cast(Outcome, retrain(path, public, force))  # the state's data
    answer(summary(outcome, recipe, public), outcome.model_dump(mode="json"), as_json)


def _first_run() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI") and not (home() / "mlflow.db").exists()
