"""Puts the best model before the gate, and into the registry."""

import pandas as pd

from recsys_core.data.dataset import Dataset
from recsys_core.data.unparsing import raw_rows
from recsys_core.outcome import Outcome, Results
from tasks.champion import fetch
from tasks.job import Job, Trained
from tasks.step import step
from tasks.tracking import runs
from tasks.tracking.logged_model import log_model, verify
from tasks.tracking.registry import Entry, Registry

CHECKED_ROWS, EXAMPLE_ROWS = 256, 3


@step("register")
def register(job: Job, trained: list[Trained], results: Results) -> Outcome:
    from recsys_core.assessment import Assessment  # torch, which an unchanged run never needs

    best = next(model for model in trained if model.name == results.best)
    assessment = Assessment(job.recipe, Dataset.open(job.dataset), job.folder)
    rows = raw_rows(assessment.dataset, assessment.split, CHECKED_ROWS)
    uri = log_model(best.run_id, best.name, best.fit.model_path, rows.head(EXAMPLE_ROWS))
    verify(uri, rows, pd.read_parquet(assessment.predictions(best.name))["score"][: len(rows)])
    runs.write_results(best.run_id, results)

    # Judging can take minutes, and must not keep a rollback waiting. It therefore holds no lock,
    # and where the champion changes meanwhile, `enter` makes this task try again.
    registry = Registry(job.recipe.name)
    in_service = registry.champion()
    champion = fetch(job.recipe, in_service)
    rival = champion.model_path if champion else None
    verdict = assessment.verdict(best.name, best.fit.model_path, rival)
    entry = Entry(
        decision="promoted" if verdict.promote else "rejected",
        reason=verdict.reason,
        model=best.name,
        test_auc=results.models[best.name].test_auc,
        previous_champion=in_service.version if in_service else None,
        key=job.key,
        folder=job.folder.name,
    ).model_copy(update=runs.lineage(job.recipe, assessment.dataset))
    version = registry.enter(uri, best.run_id, entry)
    decided = version.model_dump(include={"decision", "reason", "version"})
    return Outcome.model_validate(dict(results, name=job.recipe.name) | decided)
