"""MLflow runs: one for a search, and under it one for each trial. A resumed search reuses them."""

from datetime import UTC, datetime

from recsys_core.data.dataset import Dataset
from recsys_core.tuning import space
from recsys_core.tuning.search import Search, Trial
from tasks.tracking import runs
from tasks.tracking.store import client


def search_run(search: Search) -> str:
    name = f"tune {datetime.now(UTC):%Y-%m-%d %H:%M}"
    return _run(search, "search", name, {})


def start_search(search: Search) -> None:
    client().update_run(search_run(search), "RUNNING")


def start_trial(search: Search, trial: Trial) -> str:
    name, tags = f"trial {trial.number} {trial.model}", {"mlflow.parentRunId": search_run(search)}
    run_id = _run(search, f"trial.{trial.number}", name, tags)
    client().update_run(run_id, "RUNNING")
    recipe = space.applied(search.recipe, trial.model, trial.settings)
    runs.log_settings(run_id, recipe, recipe.models[0], Dataset.open(search.dataset), "valid")
    return run_id


def finish_trial(run_id: str, trial: Trial) -> None:
    runs.log_curve(run_id, trial.curve)
    runs.log_metrics(run_id, {"valid_auc": trial.valid_auc})
    runs.set_tags(run_id, {"state": trial.state})
    if trial.state != "complete":
        client().update_run(run_id, name=f"trial {trial.number} {trial.model} ({trial.state})")
    client().set_terminated(run_id, "FAILED" if trial.state == "diverged" else "FINISHED")


def finish_search(search: Search, best: Trial, text: str) -> None:
    run_id = search_run(search)
    runs.log_metrics(run_id, {"valid_auc": best.valid_auc})
    runs.set_tags(run_id, {runs.DESCRIPTION: text})
    client().set_terminated(run_id)


def _run(search: Search, part: str, name: str, tags: dict[str, str]) -> str:
    tags = tags | runs.lineage(search.recipe, Dataset.open(search.dataset))
    return runs.run_of(search.recipe.name, {"search": search.id, "part": part}, name, tags)
