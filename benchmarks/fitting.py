"""Training our own models outside the flows, as the benchmarks need it."""

from pathlib import Path
from tempfile import TemporaryDirectory

from recsys_core import metrics
from recsys_core.data.dataset import Dataset
from recsys_core.evaluation import evaluate
from recsys_core.predictor import Predictor
from recsys_core.recipe import Recipe
from recsys_core.recipe.modelling import Model
from recsys_core.training import train

SEEDS = (0, 1, 2)

PLAIN = {
    "signals": [],
    "product": False,
    "contrastive": 0,
    "mini_batch_l2": 0,
    "id_dropout": 0,
    "alpha": 1,
}
"""The options that leave a model with no more than its paper gives it."""


def fitted(
    dataset: Dataset, recipe: Recipe, model: Model, folder: Path, parent: Path | None = None
) -> dict[str, float]:
    fit = train(dataset, recipe, model, folder, parent)
    scored = evaluate(Predictor.load(fit.model_path), dataset)
    labels, scores = scored["label"].to_numpy(), scored["score"].to_numpy()
    return {
        "valid_auc": fit.valid_auc,
        "test_auc": metrics.auc(labels, scores),
        "test_ece": metrics.calibration_error(labels, scores),
        "seconds": fit.seconds,
        "samples": sum(point.samples for point in fit.curve),
    }


def once(dataset: Dataset, recipe: Recipe, model: Model, seed: int) -> dict[str, float]:
    training = recipe.training.model_copy(update={"seed": seed})
    with TemporaryDirectory() as folder:
        return fitted(
            dataset, recipe.model_copy(update={"training": training}), model, Path(folder)
        )
