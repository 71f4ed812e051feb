"""From a dataset to a saved model, picking up after a crash where the last epoch ended."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from recsys_core import exposure
from recsys_core.batching import Batcher
from recsys_core.card import Card, Fit, Progress
from recsys_core.data.dataset import Dataset
from recsys_core.errors import BadInput
from recsys_core.folders import drafting
from recsys_core.predictor import save_model
from recsys_core.recipe import Recipe
from recsys_core.recipe.loading import public_settings
from recsys_core.recipe.modelling import Model
from recsys_core.training.checkpoints import Checkpoints
from recsys_core.training.team import Team
from recsys_core.training.trainer import Trainer
from recsys_core.training.warm_start import WarmStart

logger = logging.getLogger(__name__)

Observer = Callable[[Progress], None]

_RESULT, _MODEL = "fit.json", "model"


@dataclass(frozen=True)
class Assignment:
    """One model to train, in a `folder` that belongs to this dataset, recipe and model alone."""

    dataset: Dataset
    recipe: Recipe
    model: Model
    folder: Path
    start_from: Path | None


Runner = Callable[[Assignment, Observer], Fit]


def run_here(assignment: Assignment, observe: Observer) -> Fit:
    fit = take_part(assignment, observe, Team())
    assert fit
    return fit


def train(
    dataset: Dataset,
    recipe: Recipe,
    model: Model,
    folder: Path,
    start_from: Path | None = None,
    observe: Observer = lambda progress: None,
    run: Runner = run_here,
) -> Fit:
    """Train one model, unless `folder` already holds it."""
    if (folder / _RESULT).exists():
        fit = Fit.model_validate_json((folder / _RESULT).read_bytes())
        return fit.model_copy(update={"model_path": folder / _MODEL})
    _refuse_misfit(model, dataset)
    return run(Assignment(dataset, recipe, model, folder, start_from), observe)


def take_part(assignment: Assignment, observe: Observer, team: Team) -> Fit | None:
    """What each worker does. The leader saves the model, and returns its fit."""
    dataset, model, settings = assignment.dataset, assignment.model, assignment.recipe.training
    parent, checkpoints = assignment.start_from, Checkpoints(assignment.folder)
    warm = WarmStart.plan(parent, dataset, model) if parent else None
    settings, initialise = (warm.settings(settings), warm.initialise) if warm else (settings, None)
    trainer = Trainer(dataset, model, settings, team, initialise)
    trainer.resume(checkpoints)
    if trainer.curve:
        logger.info("%s: resuming after epoch %d", model.name, len(trainer.curve))
    while not trainer.finished:
        _epoch(trainer, warm, checkpoints, observe)
    trainer.recall_best(checkpoints)
    if not dataset.sampled:
        trainer.average.calibration.copy_(_platt(trainer.valid_logits(), trainer.labels))
    if not team.leads:
        return None
    fit = _save(assignment, trainer, warm)
    checkpoints.delete()
    return fit


def _save(assignment: Assignment, trainer: Trainer, warm: WarmStart | None) -> Fit:
    dataset, saved = assignment.dataset, assignment.folder / _MODEL
    parent = Card.read(warm.parent) if warm else None
    shutil.rmtree(saved, ignore_errors=True)
    with drafting(saved) as draft:
        card = _card(dataset, assignment.recipe, assignment.model, parent)
        save_model(draft, card, trainer.average, dataset.encoder, dataset.counters)
        exposure.record(dataset, draft)
    fit = Fit(model_path=saved, curve=tuple(trainer.curve), warm=warm is not None)
    with drafting(assignment.folder / _RESULT) as draft:
        draft.write_text(fit.model_dump_json(), "utf-8")
    return fit


def _epoch(
    trainer: Trainer, warm: WarmStart | None, checkpoints: Checkpoints, observe: Observer
) -> None:
    dataset, settings, number = trainer.dataset, trainer.settings, len(trainer.curve) + 1
    parts, samples = dataset.training(settings.seed, number), dataset.rows["train"]
    if warm:
        parts, samples = warm.thin(parts), warm.samples
    start = Progress(epoch=number, epochs=settings.epochs, done=0, total=samples)

    def report(done: int) -> None:
        observe(start.model_copy(update={"done": min(done, samples)}))

    report(0)
    point = trainer.epoch(parts, samples, report)
    trainer.save(checkpoints)
    name = trainer.network.options.name
    logger.info(
        "%s: epoch %d, loss %.4f, AUC %.4f", name, number, point.train_loss, point.valid_auc
    )
    observe(start.model_copy(update={"done": samples, "finished": point}))


def _refuse_misfit(model: Model, dataset: Dataset) -> None:
    encoder = dataset.encoder
    mixed = "outcome" in encoder.codecs and not encoder.horizon.positive_only
    if model.kind == "dien" and model.auxiliary == "label" and not mixed:
        raise BadInput(
            f"models.{model.name}.auxiliary: `label` needs past events with both labels, and these "
            "histories have positives alone. Use `next`, or a labelled log and history.events: all."
        )
    names = [field.name for field in Batcher(encoder, ()).fields if field.codes]
    if strangers := [name for name in model.embedding_sizes if name not in names]:
        raise BadInput(
            f"models.{model.name}.embedding_sizes: {strangers[0]!r} has no embedding. "
            f"Choose from {', '.join(names)}."
        )


def _platt(logits: np.ndarray, labels: np.ndarray) -> torch.Tensor:
    """A slope and an intercept. The slope stays positive, so that no ranking changes."""
    fitted = LogisticRegression().fit(logits[:, None].astype(float), labels)
    slope = max(fitted.coef_[0, 0], 0.01)
    intercept = fitted.intercept_[0] + (fitted.coef_[0, 0] - slope) * logits.mean()
    return torch.tensor([slope, intercept])


def _card(dataset: Dataset, recipe: Recipe, model: Model, parent: Card | None) -> Card:
    trained, validated = (dataset.overview.splits[name].last_time for name in ("train", "valid"))
    inherited = [parent.trained_until, parent.selected_until] if parent else [None, None]
    return Card(
        recipe=public_settings(recipe),
        model=model,
        dataset_key=dataset.key,
        data_digest=dataset.data_digest,
        overview=dataset.overview,
        sampled=dataset.sampled,
        trained_until=_latest(trained, inherited[0]),
        selected_until=_latest(trained, validated, inherited[1]),
    )


def _latest(*times: int | None) -> int | None:
    return max((time for time in times if time is not None), default=None)
