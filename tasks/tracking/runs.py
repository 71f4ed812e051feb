"""MLflow runs: one for a retrain, and under it one for each model."""

import json
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from mlflow import entities
from mlflow.entities import DatasetInput, InputTag, Metric, Param
from prefect.runtime import flow_run

from recsys_core.card import Fit
from recsys_core.data.dataset import Dataset
from recsys_core.outcome import Results
from recsys_core.recipe.loading import public_settings
from recsys_core.recipe.modelling import Model
from tasks.job import Job, recipe_digest
from tasks.tracking.store import client, experiment_id

RESULTS = "results.json"


def lineage(job: Job, dataset: Dataset) -> dict[str, str]:
    """The tags that lead from a run or a version to what made it."""
    return {
        "data_digest": dataset.data_digest,
        "recipe_digest": recipe_digest(public_settings(job.recipe)),
        "package_version": version("recsys-pipeline"),
        "flow_run_id": str(flow_run.id),
    }


def retrain_run(job: Job) -> str:
    name = f"retrain {datetime.now(UTC):%Y-%m-%d %H:%M}"
    return _run(job, "retrain", name, lineage(job, Dataset.open(job.dataset)))


def start_model(job: Job, model: Model, dataset: Dataset) -> str:
    tags = lineage(job, dataset) | {"mlflow.parentRunId": retrain_run(job)}
    run_id = _run(job, f"model.{model.name}", model.name, tags)
    recipe = public_settings(job.recipe)
    settings = {key: value for key, value in recipe.items() if key != "models"}
    settings |= {"model": model.model_dump(mode="json")}
    settings["history"] = settings["history"] | {"events": dataset.overview.history_events}
    client().log_batch(run_id, params=list(_flat(settings)))
    client().log_dict(run_id, recipe, "recipe.yaml")
    source = json.dumps({"uri": str(dataset.path)})
    data = entities.Dataset(job.recipe.name, dataset.data_digest[:32], "local", source)
    client().log_inputs(run_id, [DatasetInput(data, [InputTag("mlflow.data.context", "training")])])
    return run_id


def finish_model(run_id: str, fit: Fit) -> None:
    curves = [
        metric
        for point in fit.curve
        for metric in _metrics(
            point.model_dump(exclude={"epoch", "samples"}), "epoch_", point.epoch
        )
    ]
    figures = {"best_epoch": fit.best_epoch, "valid_auc": fit.valid_auc}
    figures |= {"train_samples_per_s": fit.samples_per_s, "train_seconds": fit.seconds}
    client().log_batch(run_id, curves + _metrics(figures), [Param("warm_started", str(fit.warm))])
    client().set_terminated(run_id)


def log_metrics(run_id: str, figures: Mapping[str, float | None]) -> None:
    client().log_batch(run_id, _metrics(figures))


def write_results(run_id: str, results: Results) -> None:
    client().log_dict(run_id, results.model_dump(mode="json"), RESULTS)


def read_results(run_id: str) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        return json.loads(Path(client().download_artifacts(run_id, RESULTS, folder)).read_bytes())


def close(name: str, status: Literal["FINISHED", "FAILED", "KILLED"]) -> None:
    """End every open run of this recipe's retrains. Call in a retrain's turn."""
    store = client()
    if experiment := store.get_experiment_by_name(name):
        still_open = "attributes.status = 'RUNNING' and tags.retrain LIKE '%'"
        for run in store.search_runs([experiment.experiment_id], still_open):
            store.set_terminated(run.info.run_id, status)


def _run(job: Job, part: str, name: str, tags: dict[str, str]) -> str:
    """The job's run for one part, created once however often a task is retried."""
    experiment = experiment_id(job.recipe.name)
    found = client().search_runs(
        [experiment], f"tags.retrain = '{job.id}' and tags.part = '{part}'"
    )
    tags = tags | {"retrain": job.id, "part": part}
    return (
        found[0] if found else client().create_run(experiment, tags=tags, run_name=name)
    ).info.run_id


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
