"""Models trained for a moment on small logs."""

from dataclasses import dataclass

import torch

from recsys_core.card import Fit
from recsys_core.data.dataset import Dataset
from recsys_core.data.ingest import ingest
from recsys_core.predictor import Predictor
from recsys_core.recipe import Recipe
from recsys_core.training import train
from tests.core.data.logs import LABELLED, recipe_for

BRIEF = {"epochs": 1, "batch_size": 128, "device": "cpu"}


@dataclass(frozen=True)
class Trained:
    recipe: Recipe
    dataset: Dataset
    fit: Fit
    predictor: Predictor


def trained(folder, log, data=LABELLED, start_from=None, training=BRIEF, **sections):
    """The recipe's first model."""
    recipe = recipe_for(folder, log, data, training=training, **sections)
    dataset = ingest(recipe, folder / "work")
    fit = train(dataset, recipe, recipe.models[0], folder / "fit", start_from)
    return Trained(recipe, dataset, fit, Predictor.load(fit.model_path))


def uncalibrated(model):
    """Calibration flattens a model of random labels, which would hide a wrong input."""
    model.predictor.scorer.network.calibration.copy_(torch.tensor([1.0, 0.0]))
    return model
