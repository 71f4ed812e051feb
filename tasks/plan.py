"""Decides whether there is anything to train, and whether the log is fit for it."""

import logging
from pathlib import Path
from uuid import uuid4

from recsys_core import card, health
from recsys_core.data import dataset as datasets
from recsys_core.data.dataset import Dataset
from recsys_core.data.encoder import Encoder
from recsys_core.exposure import unknown_share
from recsys_core.outcome import Outcome
from recsys_core.recipe import Recipe
from recsys_core.recipe.loading import public_settings
from recsys_core.report import PAGE
from recsys_core.workspace import Workspace
from tasks.job import Champion, Job, digest, recipe_digest
from tasks.step import step
from tasks.tracking import runs
from tasks.tracking.registry import Registry, Version

log = logging.getLogger(__name__)


@step("plan")
def plan(recipe: Recipe, dataset: Path, champion: Champion | None) -> Job:
    """Call in a retrain's turn, when any MLflow run still open is a dead retrain's."""
    runs.close(recipe.name, "KILLED")
    data = Dataset.open(dataset)
    formats = datasets.FORMAT, card.FORMAT
    key = digest(data.data_digest, recipe_digest(public_settings(recipe)), formats)
    decided = [version for version in Registry(recipe.name).versions() if version.key == key]
    ancestor = champion.version if champion and recipe.training.warm_start else None
    return Job(
        id=uuid4().hex,
        recipe=recipe,
        dataset=dataset,
        champion=champion,
        key=key,
        folder=Workspace.of(recipe.name).runs / digest(key, data.key, ancestor, len(decided)),
        earlier=_recall(recipe.name, decided[-1], dataset) if decided else None,
    )


@step("check log")
def check_log(job: Job) -> list[str]:
    """Stop on a log that is plainly broken. Returns the milder drift."""
    if job.champion is None:
        return []
    dataset, model = Dataset.open(job.dataset), job.champion.model_path
    needed = Encoder.load(model / "encoder").schema.log_columns
    unknown = unknown_share(model, dataset)
    drift = health.check(
        dataset.overview, job.champion.card.overview, needed, unknown, job.recipe.gate
    )
    for note in drift:
        log.warning("Drift: %s", note)
    return drift


def _recall(name: str, version: Version, dataset: Path) -> Outcome:
    """The outcome of an earlier run, less the files that have been pruned since."""
    assert version.run_id
    results = runs.read_results(version.run_id)
    for model in results["models"].values():
        model["predictions"] = _if_kept(model["predictions"])
    results["dataset"]["path"] = _if_kept(results["dataset"]["path"]) or dataset
    decided = {"decision": "unchanged", "reason": version.reason, "version": version.version}
    report = _if_kept(str(Workspace.of(name).runs / (version.folder or "") / PAGE))
    return Outcome.model_validate(results | decided | {"name": name, "report": report})


def _if_kept(path: str | None) -> str | None:
    return path if path and Path(path).exists() else None
