"""`recsys score`."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.flow_runs import orchestrated
from flows.cli.terminal import Json, Overrides, RecipePath, answer

Input = Annotated[str, typer.Argument(metavar="INPUT", help="A file, folder, glob or URL of rows.")]
Output = Annotated[str, typer.Option(metavar="FILE", help="The .parquet or .csv file to write.")]
ModelUri = Annotated[
    str, typer.Option(metavar="URI", help="A logged model. Left out, the champion.")
]
TopK = Annotated[int | None, typer.Option(min=1, help="Keep each user's best rows, this many.")]


def score(
    recipe: RecipePath,
    source: Input,
    output: Output,
    model: ModelUri = "",
    top_k: TopK = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Write a file's rows, in order, with a score each."""
    from recsys_core.batch.writing import check_target
    from recsys_core.recipe import load_recipe
    from recsys_core.recipe.urls import is_url
    from tasks.recipes import as_parameter

    load_recipe(recipe, overrides or ())  # bad input is refused before anything starts
    check_target(output)
    source = source if is_url(source) else str(Path(source).absolute())
    source, *overrides = as_parameter([source, *(overrides or ())])
    with orchestrated("flows.score"):
        from flows.score import score as flow

        target = str(Path(output).absolute())
        done = flow(source, target, str(recipe.absolute()), overrides, model, top_k)
    answer(f"Wrote {done['written']:,} of {done['rows']:,} rows to {output}.", done, as_json)
