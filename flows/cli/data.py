"""The commands that only handle data, and so start no Prefect, MLflow or torch."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.terminal import Json, Overrides, RecipePath, answer, table

Output = Annotated[Path, typer.Option("--output", metavar="DIR", help="The folder to write.")]


def check(recipe: RecipePath, overrides: Overrides = None, as_json: Json = False) -> None:
    """Read the data and say what was understood."""
    from recsys_core.data.surveying import survey
    from recsys_core.recipe import load_recipe

    overview = survey(load_recipe(recipe, overrides or ()))
    answer(table(overview.lines()), overview.model_dump(mode="json"), as_json)


def init(
    path: Annotated[str, typer.Argument(help="A data file or folder.")],
    columns: Annotated[
        str | None, typer.Option(metavar="a,b,c", help="The columns of a file with no header.")
    ] = None,
    separator: Annotated[str | None, typer.Option(help="What stands between cells.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as latin-1.")] = None,
) -> None:
    """Look at a data file or folder and print a recipe for it."""
    from recsys_core.data.proposal import propose

    names = [name.strip() for name in columns.split(",")] if columns else None
    print(propose(path, names, separator=separator, encoding=encoding), end="")


def export(
    recipe: RecipePath, output: Output, overrides: Overrides = None, as_json: Json = False
) -> None:
    """Write one padded row per sample, for other libraries."""
    from recsys_core.data.export import export as write
    from recsys_core.data.ingest import ingest
    from recsys_core.recipe import load_recipe
    from recsys_core.workspace import Workspace

    settings = load_recipe(recipe, overrides or ())
    workspace = Workspace.of(settings.name)
    with workspace.in_use():
        dataset = ingest(settings, workspace.root)
        write(dataset, output)
    text = f"Wrote {sum(dataset.rows.values()):,} samples to {output}."
    answer(text, {"path": output.absolute(), "rows": dataset.rows}, as_json)


def simulate(
    output: Output,
    events: Annotated[int, typer.Option(min=1, help="How many events to write.")] = 100_000,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another log.")] = 0,
    users: Annotated[int | None, typer.Option(min=1, help="Left out, one per 40 events.")] = None,
    items: Annotated[int | None, typer.Option(min=1, help="Left out, one per 100 events.")] = None,
    as_json: Json = False,
) -> None:
    """Write a simulated log and a recipe for it."""
    from recsys_core.data.simulator import simulate as write

    simulation = write(output, events, seed, users=users, items=items)
    text = (
        f"Simulated {events:,} events, on which the best possible AUC is "
        f"{simulation.best_auc:.4f}.\nNext: recsys run {simulation.recipe}"
    )
    data = {"recipe": simulation.recipe, "events": events, "best_auc": simulation.best_auc}
    answer(text, data, as_json)
