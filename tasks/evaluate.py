"""Scores the held-out rows with every model and baseline."""

import numpy as np

from recsys_core.data.dataset import Dataset
from recsys_core.outcome import BaselineResult, DatasetResult, ModelResult, Results
from tasks.job import Job, Trained
from tasks.step import step
from tasks.tracking import runs


@step("evaluate")
def evaluate(job: Job, trained: list[Trained], drift: list[str]) -> Results:
    """Validation picks the best model. The test rows are for the report and the gate."""
    from recsys_core.assessment import Assessment  # torch, which an unchanged run never needs

    assessment = Assessment(job.recipe, Dataset.open(job.dataset), job.folder)
    baselines = assessment.score_baselines()
    floors = {
        f"{name}_{assessment.split}_auc": b[f"{assessment.split}_auc"]
        for name, b in baselines.items()
    }
    models = {}
    for model in trained:
        figures = assessment.score_model(model.name, model.fit.model_path)
        runs.log_metrics(model.run_id, figures | floors)
        facts = {
            "run_id": model.run_id,
            "valid_auc": model.fit.valid_auc,
            "train_samples_per_s": model.fit.samples_per_s,
            "warm_start": model.fit.warm,
            "predictions": assessment.predictions(model.name),
        }
        models[model.name] = ModelResult.model_validate(figures | facts)
    return Results(
        dataset=DatasetResult.of(assessment.dataset),
        models=models,
        baselines={name: BaselineResult.model_validate(b) for name, b in baselines.items()},
        best=max(trained, key=lambda model: np.nan_to_num(model.fit.valid_auc)).name,
        drift=drift,
    )
