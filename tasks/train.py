"""Fits one model."""

from pathlib import Path

from recsys_core.data.dataset import Dataset
from recsys_core.exposure import has_newer_data
from recsys_core.recipe.modelling import Model
from tasks.job import Job, Trained, same_training
from tasks.machines import Machines
from tasks.progress import training_progress
from tasks.step import step
from tasks.tracking import runs


@step("train {model.name}")
def train(job: Job, model: Model, machines: Machines) -> Trained:
    from recsys_core import training  # torch, which an unchanged run never needs

    dataset = Dataset.open(job.dataset)
    start = _warm_start(job, model, dataset)
    run_id = runs.start_model(job, model, dataset)
    job.folder.mkdir(parents=True, exist_ok=True)
    job.folder.touch()  # recently used, so the last to be pruned
    with training_progress(model.name) as observe:
        folder = job.folder / model.name
        fit = training.train(dataset, job.recipe, model, folder, start, observe, machines.train)
    runs.finish_model(run_id, fit)
    return Trained(name=model.name, run_id=run_id, fit=fit)


def _warm_start(job: Job, model: Model, dataset: Dataset) -> Path | None:
    """The champion, or for another model the one of that name that was trained beside it."""
    champion = job.champion
    if not (champion and job.recipe.training.warm_start):
        return None
    card = champion.card
    if not (same_training(job.recipe, card) and has_newer_data(dataset, champion.model_path)):
        return None
    if card.model.name == model.name:
        return champion.model_path
    sibling = champion.folder and champion.folder / model.name / "model"
    return sibling if sibling and sibling.exists() else None
