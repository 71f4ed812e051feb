"""A retrain's folder and outcome, made with the core alone."""

from types import SimpleNamespace

from recsys_core.assessment import Assessment
from recsys_core.card import Card
from recsys_core.data.ingest import ingest
from recsys_core.outcome import DatasetResult, Outcome
from recsys_core.report.page import Rival, write_report
from recsys_core.training import train


def retrain(recipe, folder, champion=None):
    """`champion` is a saved model. `report()` of the result writes the page."""
    dataset = ingest(recipe, folder)
    assessment = Assessment(recipe, dataset, folder)
    fits = {
        model.name: train(dataset, recipe, model, folder / model.name) for model in recipe.models
    }
    baselines = assessment.score_baselines()
    unused = {"run_id": "", "train_samples_per_s": 1, "warm_start": False, "predictions": None}
    models = {
        name: assessment.score_model(name, fit.model_path) | {"valid_auc": fit.valid_auc} | unused
        for name, fit in fits.items()
    }
    best = max(fits, key=lambda name: fits[name].valid_auc)
    verdict = assessment.verdict(best, fits[best].model_path, champion)
    outcome = Outcome(
        name=recipe.name,
        dataset=DatasetResult.of(dataset),
        models=models,
        baselines=baselines,
        best=best,
        drift=[],
        decision="promoted" if verdict.promote else "rejected",
        reason=verdict.reason,
        version=2 if champion else 1,
    )
    rival = Rival(1, Card.read(champion).overview) if champion else None
    return SimpleNamespace(
        assessment=assessment,
        dataset=dataset,
        outcome=outcome,
        model=fits[best].model_path,
        report=lambda: write_report(assessment, outcome, fits, rival),
    )
