"""MLflow runs: one for a retrain, and under it one for each model."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from mlflow import entities
from mlflow.entities import DatasetInput, InputTag, Metric, Param, RunTag
from prefect.runtime import flow_run

from recsys_core.card import Fit, Point
from recsys_core.data.dataset import Dataset
from recsys_core.data.hashing import hash_rows
from recsys_core.outcome import Results
from recsys_core.recipe import Recipe
from recsys_core.recipe.loading import public_settings
from recsys_core.recipe.modelling import Model
from tasks.job import Job, recipe_digest
from tasks.links import flow_run_page, link_line
from tasks.tracking.store import client, experiment_id

RESULTS = "results.json"
DESCRIPTION = "mlflow.note.content"
"""The tag whose Markdown heads a run's page."""


def lineage(recipe: Recipe, dataset: Dataset) -> dict[str, str]:
    """The tags that lead from a run or a version to what made it."""
    return {
        "data_digest": dataset.data_digest,
        "recipe_digest": recipe_digest(public_settings(recipe)),
        "package_version": version("recsys-pipeline"),
        "flow_run_id": str(flow_run.id),
    }


def retrain_run(job: Job) -> str:
    return _run(job, "retrain", f"retrain {datetime.now(UTC):%Y-%m-%d %H:%M}", {})


def start_model(job: Job, model: Model, dataset: Dataset) -> str:
    run_id = _run(job, f"model.{model.name}", model.name, {"mlflow.parentRunId": retrain_run(job)})
    log_settings(run_id, job.recipe, model, dataset, "test" if dataset.rows["test"] else "valid")
    return run_id


def log_settings(run_id: str, recipe: Recipe, model: Model, dataset: Dataset, split: str) -> None:
    """Its parameters, and as its dataset the rows that it is judged on."""
    public = public_settings(recipe)
    settings = {key: value for key, value in public.items() if key != "models"}
    settings |= {"model": model.model_dump(mode="json")}
    settings["history"] = settings["history"] | {"events": dataset.overview.history_events}
    client().log_batch(run_id, params=list(_flat(settings)))
    client().log_dict(run_id, public, "recipe.yaml")
    client().log_inputs(run_id, [_judged_on(dataset, split)])


def finish_model(run_id: str, fit: Fit) -> None:
    log_curve(run_id, fit.curve)
    figures = {"best_epoch": fit.best_epoch, "valid_auc": fit.valid_auc}
    figures |= {"train_samples_per_s": fit.samples_per_s, "train_seconds": fit.seconds}
    client().log_batch(run_id, _metrics(figures), [Param("warm_started", str(fit.warm))])
    client().set_terminated(run_id)


def log_curve(run_id: str, curve: Sequence[Point]) -> None:
    points = (
        _metrics(p.model_dump(exclude={"epoch", "samples"}), "epoch_", p.epoch) for p in curve
    )
    client().log_batch(run_id, [metric for point in points for metric in point])


def set_tags(run_id: str, tags: Mapping[str, str]) -> None:
    client().log_batch(run_id, tags=[RunTag(key, value[:8000]) for key, value in tags.items()])


def log_metrics(run_id: str, figures: Mapping[str, float | None]) -> None:
    client().log_batch(run_id, _metrics(figures))


def write_results(run_id: str, results: Results) -> None:
    client().log_dict(run_id, results.model_dump(mode="json"), RESULTS)


def read_results(run_id: str) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        return json.loads(Path(client().download_artifacts(run_id, RESULTS, folder)).read_bytes())


def close(name: str, status: Literal["FINISHED", "FAILED", "KILLED"], of: str = "retrain") -> None:
    """End every open run of this recipe's retrains, or searches. Call in their turn."""
    store = client()
    if experiment := store.get_experiment_by_name(name):
        still_open = f"attributes.status = 'RUNNING' and tags.{of} LIKE '%'"
        for run in store.search_runs([experiment.experiment_id], still_open):
            store.set_terminated(run.info.run_id, status)


def run_of(experiment: str, identity: dict[str, str], name: str, tags: dict[str, str]) -> str:
    """The run with these identifying tags, created once however often a task is retried."""
    where = experiment_id(experiment)
    query = " and ".join(f"tags.{key} = '{value}'" for key, value in identity.items())
    tags = tags | identity | {DESCRIPTION: link_line({"Prefect run": flow_run_page()})}
    found = client().search_runs([where], query)
    return (found[0] if found else client().create_run(where, None, tags, name)).info.run_id


def _run(job: Job, part: str, name: str, tags: dict[str, str]) -> str:
    tags = tags | lineage(job.recipe, Dataset.open(job.dataset))
    return run_of(job.recipe.name, {"retrain": job.id, "part": part}, name, tags)


def _judged_on(dataset: Dataset, split: str) -> DatasetInput:
    """Named by the rows themselves, so that the UI shows which runs' figures compare."""
    digest = hash_rows(dataset.held_out_rows(split), ["identity", "item_key", "label"]).sum()
    source = json.dumps({"uri": str(dataset.path)})
    data = entities.Dataset(f"{split} rows", f"{digest:016x}"[:8], "local", source)
    return DatasetInput(data, [InputTag("mlflow.data.context", "evaluation")])


def _metrics(figures: Mapping[str, float | None], prefix: str = "", step: int = 0) -> list[Metric]:
    now = time.time_ns() // 1_000_000
    return [
        Metric(prefix + name, value, now, step)
        for name, value in figures.items()
        if value is not None
    ]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[Param]:
    """Dotted keys, down to where keys are users' column names, which MLflow might refuse."""
    for key, value in settings.items():
        if isinstance(value, dict) and prefix != "features." and key != "sequences":
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield Param(prefix + key, text[:6000])
