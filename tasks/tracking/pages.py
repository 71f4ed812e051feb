"""What a decided retrain's pages in MLflow's UI say, and where they are."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

from recsys_core.outcome import Outcome
from recsys_core.report import PAGE
from tasks.job import Job
from tasks.links import flow_run_page, link_line, literal, mlflow_ui
from tasks.tracking import runs
from tasks.tracking.store import client, experiment_id


def run_page(name: str, run_id: str) -> str:
    return f"{mlflow_ui()}/#/experiments/{experiment_id(name)}/runs/{run_id}"


def comparison_page(name: str, run_ids: list[str]) -> str:
    chosen, experiments = (quote(json.dumps(ids)) for ids in (run_ids, [experiment_id(name)]))
    return f"{mlflow_ui()}/#/compare-runs?runs={chosen}&experiments={experiments}"


@dataclass(frozen=True)
class Pages:
    outcome: Outcome
    parent: str

    @classmethod
    def of(cls, job: Job, outcome: Outcome) -> Self:
        return cls(outcome, runs.retrain_run(job))

    def links(self) -> dict[str, str]:
        outcome, name = self.outcome, self.outcome.name
        page = run_page(name, self.parent)
        links = {"Report": f"{page}/artifacts/{PAGE}"} if outcome.report else {}
        links["MLflow run"] = page
        if len(outcome.models) > 1:
            links["Compare models"] = comparison_page(
                name, [m.run_id for m in outcome.models.values()]
            )
        links[f"Version {outcome.version}"] = (
            f"{mlflow_ui()}/#/models/{quote(name)}/versions/{outcome.version}"
        )
        return links | {"Prefect run": flow_run_page()}

    def publish(self, text: str) -> None:
        """The retrain's run gets the report, `text`, and the figures of its best model."""
        outcome, store = self.outcome, client()
        if outcome.report:
            self._upload(outcome.report)
        best = store.get_run(outcome.models[outcome.best].run_id)
        figures = {k: v for k, v in best.data.metrics.items() if k.startswith(("test_", "valid_"))}
        runs.log_metrics(self.parent, figures)
        store.log_inputs(self.parent, best.inputs.dataset_inputs if best.inputs else None)
        store.update_run(
            self.parent, name=f"v{outcome.version} {outcome.decision} ({outcome.best})"
        )
        runs.set_tags(self.parent, {"decision": outcome.decision, runs.DESCRIPTION: text})
        links = link_line(self.links())
        for name, model in outcome.models.items():
            store.update_run(model.run_id, name=f"v{outcome.version} {name}")
            beaten = f"{outcome.best} had a higher validation AUC than {name}."
            fate = literal(outcome.headline if name == outcome.best else beaten)
            runs.set_tags(model.run_id, {runs.DESCRIPTION: f"{fate}\n\n{links}"})
        described = f"{literal(outcome.headline)}\n\n{links}"
        store.update_model_version(outcome.name, str(outcome.version), described)

    def _upload(self, report: Path) -> None:
        client().log_artifact(self.parent, str(report))
        for picture in report.parent.glob("*.png"):
            client().log_artifact(self.parent, str(picture), "plots")
