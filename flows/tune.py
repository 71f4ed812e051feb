"""A search for better settings: ingest once, run trials, and write the best as a recipe."""

from prefect import flow

from flows.cluster import machines_for
from recsys_core.tuning.search import Budget, Tuned, require_optuna
from recsys_core.tuning.writing import destination
from recsys_core.workspace import Workspace
from tasks.champion import find_champion
from tasks.events import announce_failure
from tasks.ingest import ingest_log
from tasks.recipes import read_recipe, recipe_file
from tasks.tune import conclude, run_trials, searching


@flow(on_failure=[announce_failure], on_crashed=[announce_failure], persist_result=False)
def tune(
    recipe: str = "",
    overrides: list[str] | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    output: str = "",
) -> Tuned:
    """Search around the recipe's settings, on validation rows. A search that was cut short goes on.

    Args:
        recipe: The path of a recipe. Left empty, the demo on simulated data.
        overrides: Recipe keys to change, each as `a.b=value`.
        trials: How many trials the search has in all. With no `minutes` either, 20.
        minutes: Start no trial once the search's trials have taken this long.
        output: The recipe to write. Left empty, `NAME.tuned.yaml` beside `NAME.yaml`.
    """
    require_optuna()
    path = recipe_file(recipe)
    settings, budget = read_recipe(str(path), overrides), Budget.of(trials, minutes)
    target, workspace = destination(path, output), Workspace.of(settings.name)
    with workspace.turn("tune"), workspace.in_use(), machines_for(settings) as machines:
        dataset = ingest_log(settings, find_champion(settings), machines)
        with searching(settings, dataset) as search:
            while count := budget.allows(search.trials(), machines.workers):
                run_trials(search, count, machines)
            return conclude(search, target)
