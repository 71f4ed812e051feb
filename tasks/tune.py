"""The steps of a search."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recsys_core.recipe import Recipe
from recsys_core.recipe.loading import public_settings
from recsys_core.report.notes import cell
from recsys_core.tuning import space
from recsys_core.tuning.search import Search, Trial, Tuned
from recsys_core.tuning.writing import write_recipe
from recsys_core.workspace import Workspace
from tasks import links
from tasks.job import digest, recipe_digest
from tasks.machines import Machines
from tasks.progress import training_progress
from tasks.report import show_in_prefect
from tasks.step import step
from tasks.tracking import runs, trials
from tasks.tracking.pages import run_page, runs_page

log = logging.getLogger(__name__)


@contextmanager
def searching(recipe: Recipe, dataset: Path) -> Iterator[Search]:
    """The search on this dataset and recipe. Leaves no MLflow run open, short of a kill."""
    key = digest(dataset.name, recipe_digest(public_settings(recipe), without=("gate",)))
    try:
        yield open_search(recipe, dataset, Workspace.of(recipe.name).searches / key)
    except BaseException as error:
        with suppress(Exception):
            runs.close(
                recipe.name, "FAILED" if isinstance(error, Exception) else "KILLED", "search"
            )
        raise


@step("open search")
def open_search(recipe: Recipe, dataset: Path, folder: Path) -> Search:
    """Call in a search's turn, when any of its MLflow runs still open is a dead one's."""
    runs.close(recipe.name, "KILLED", "search")
    search = Search.open(recipe, dataset, folder)
    if done := search.trials():
        log.info("Going on with the search on this data and recipe, after trial %d", len(done))
    trials.start_search(search)
    return search


def run_trials(search: Search, count: int, machines: Machines) -> None:
    """Side by side, where there is a cluster. Only this process talks to MLflow."""
    started = start_trials(search, count)
    calls = [{"search": search, "trial": trial} for trial, _ in started]
    for (_, run_id), trial in zip(started, machines.each(run_trial, calls), strict=True):
        record_trial(search, trial, run_id)


@step("propose")
def start_trials(search: Search, count: int) -> list[tuple[Trial, str]]:
    from recsys_core.tuning import trying  # Optuna is an extra, and `recsys up` works without it

    return [(trial, trials.start_trial(search, trial)) for trial in trying.propose(search, count)]


@step("trial {trial.number}")
def run_trial(search: Search, trial: Trial) -> Trial:
    from recsys_core.tuning import trying

    with training_progress(f"trial {trial.number}") as observe:
        return trying.attempt(search, trial, observe)


@step("record trial {trial.number}")
def record_trial(search: Search, trial: Trial, run_id: str) -> None:
    trials.finish_trial(run_id, trial)
    search.record(trial)
    auc = cell(trial.valid_auc)
    log.info("Trial %d, %s: %s, AUC %s", trial.number, trial.model, trial.state, auc)


@step("write recipe")
def conclude(search: Search, output: Path) -> Tuned:
    best, done, name = search.best(), search.trials(), search.recipe.name
    as_they_stand = done[: len(search.recipe.models)]
    tuned = Tuned(
        recipe=output,
        run_id=trials.search_run(search),
        best=best.number,
        valid_auc=best.valid_auc,
        untuned_valid_auc=max(filter(None, (t.valid_auc for t in as_they_stand)), default=None),
        trials=done,
    )
    write_recipe(space.applied(search.recipe, best.model, best.settings), output, tuned.headline)
    pages = {
        "MLflow run": run_page(name, tuned.run_id),
        "All runs": runs_page(name),
    }
    pages["Prefect run"] = links.flow_run_page()
    parts = [
        f"**{links.literal(tuned.headline)}**",
        links.literal(f"Its settings are in {output}."),
        links.link_line(pages),
        links.table(tuned.leaders()),
    ]
    trials.finish_search(search, best, text := "\n\n".join(parts))
    show_in_prefect(name, f"tuned in {len(done)} trials", text)
    return tuned
