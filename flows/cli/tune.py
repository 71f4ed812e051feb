"""`recsys tune`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from flows.cli.flow_runs import orchestrated
from flows.cli.terminal import Json, Overrides, RecipePath, answer, table

Trials = Annotated[
    int | None, typer.Option(help="How many trials the search has in all. With no budget, 20.")
]
Minutes = Annotated[
    float | None, typer.Option(help="Start no trial once the trials have taken this long.")
]
Output = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The recipe to write. Left out, NAME.tuned.yaml."),
]


def tune(
    recipe: RecipePath,
    trials: Trials = None,
    minutes: Minutes = None,
    output: Output = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Search for better settings, and write them as a recipe."""
    from recsys_core.recipe import load_recipe
    from recsys_core.tuning.search import Budget, require_optuna
    from recsys_core.tuning.writing import destination
    from tasks.recipes import as_parameter

    # What is wrong is refused before anything starts.
    require_optuna()
    load_recipe(recipe, overrides or ())
    Budget.of(trials, minutes)
    target = destination(recipe, output)
    with orchestrated("flows.tune"):
        from flows.tune import tune as flow

        tuned = flow(str(recipe.absolute()), as_parameter(overrides), trials, minutes, str(target))
    parts = [
        table(tuned.leaders()),
        f"{tuned.headline}\nThe best of many is partly luck. Test rows will say how much.",
        f"Next: recsys run {shlex.quote(str(tuned.recipe))}",
    ]
    answer("\n" + "\n\n".join(parts), tuned.model_dump(mode="json"), as_json)
