"""Batch scoring: a file of rows in, the same rows and their scores out."""

from pathlib import Path
from typing import Any

from prefect import flow

from flows.cluster import machines_for
from recsys_core.batch.writing import check_target
from recsys_core.recipe.urls import is_url
from tasks.events import announce_failure
from tasks.recipes import read_recipe, recipe_file
from tasks.score import champion_uri, score_rows


@flow(on_failure=[announce_failure], on_crashed=[announce_failure], persist_result=False)
def score(
    input: str,
    output: str,
    recipe: str = "",
    overrides: list[str] | None = None,
    model: str = "",
    top_k: int | None = None,
) -> dict[str, Any]:
    """Score the rows of a file, with histories of their own or from the recipe's log.

    Args:
        input: A file, folder, glob or URL. A relative path starts at the recipe's folder.
        output: The .parquet or .csv file to write. Likewise.
        recipe: The path of a recipe. Left empty, the demo on simulated data.
        overrides: Recipe keys to change, each as `a.b=value`.
        model: An MLflow model URI. Left empty, the champion.
        top_k: Keep only this many of each user's rows, those with the highest scores.
    """
    check_target(output)
    settings = read_recipe(recipe, overrides)
    model = model or champion_uri(settings.name)
    source = input if is_url(input) else str(_beside(recipe, input))
    with machines_for(settings) as machines:
        scored = score_rows(settings, model, source, _beside(recipe, output), top_k, machines)
    return scored.model_dump(mode="json") | {"model": model}


def _beside(recipe: str, path: str) -> Path:
    """A worker runs each flow in a folder that is then deleted, so no path may start there."""
    return recipe_file(recipe).parent / Path(path).expanduser()
