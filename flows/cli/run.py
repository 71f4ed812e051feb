"""`recsys run`."""

from typing import Annotated, cast

import typer

from flows.cli.flow_runs import orchestrated
from flows.cli.terminal import Json, OptionalRecipe, Overrides, answer

Force = Annotated[bool, typer.Option("--force", help="Train even if nothing has changed.")]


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
    with orchestrated("flows.retrain"):
        from flows.retrain import retrain

        path = str(recipe.absolute()) if recipe else ""
        outcome = cast(Outcome, retrain(path, public, force))  # the state's data
    answer(summary(outcome, recipe, public), outcome.model_dump(mode="json"), as_json)
