"""What a decided retrain's pages in MLflow's UI say, and where they are."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode

from recsys_core.outcome import Outcome
from recsys_core.report import PAGE
from tasks.job import Job
from tasks.links import flow_run_page, link_line, literal, mlflow_ui
from tasks.tracking import runs
from tasks.tracking.store import VIEW, client, experiment_id


def run_page(name: str, run_id: str, tab: str = "") -> str:
    return _page(f"experiments/{experiment_id(name)}/runs/{run_id}{tab}")


def runs_page(name: str) -> str:
    return _page(f"experiments/{experiment_id(name)}/runs", {"viewStateShareKey": VIEW})


def comparison_page(name: str, run_ids: list[str]) -> str:
    return _page("compare-runs", _chosen(name, run_ids))


def curves_page(name: str, run_ids: list[str]) -> str:
    curve = {"metric": '"epoch_valid_auc"', "plot_metric_keys": '["epoch_valid_auc"]'}
    return _page("metric", _chosen(name, run_ids) | curve | {"x_axis": "step"})


def _chosen(name: str, run_ids: list[str]) -> dict[str, str]:
    return {"runs": json.dumps(run_ids), "experiments": json.dumps([experiment_id(name)])}


def _page(path: str, query: dict[str, str] | None = None) -> str:
    """Left to itself, the UI opens with its menus for language models."""
    query = (query or {}) | {"workflowType": "machine_learning"}
    return f"{mlflow_ui()}/#/{quote(path)}?{urlencode(query, quote_via=quote)}"


@dataclass(frozen=True)
class Pages:
    outcome: Outcome
    parent: str

    @classmethod
    def of(cls, job: Job, outcome: Outcome) -> Self:
        return cls(outcome, runs.retrain_run(job))

    def links(self) -> dict[str, str]:
        outcome, name = self.outcome, self.outcome.name
        run_ids = [model.run_id for model in outcome.models.values()]
        links = {
            "Report": outcome.report and run_page(name, self.parent, f"/artifacts/{PAGE}"),
            "MLflow run": run_page(name, self.parent),
            "Compare models": len(run_ids) > 1 and comparison_page(name, run_ids),
            "Curves": curves_page(name, run_ids),
            "All runs": runs_page(name),
            "Registry": _page(f"models/{name}/versions/{outcome.version}"),
            "Prefect run": flow_run_page(),
        }
        return {title: str(address) for title, address in links.items() if address}

    def publish(self, text: str) -> None:
        """`text` heads the retrain's run, and each model's page says what became of it."""
        outcome, store, links = self.outcome, client(), link_line(self.links())
        if outcome.report:
            self._upload(outcome.report)
        self._stand_for_the_best()
        version = f"v{outcome.version}"
        store.update_run(self.parent, name=f"{version} {outcome.decision} ({outcome.best})")
        runs.set_tags(self.parent, {"decision": outcome.decision, runs.DESCRIPTION: text})
        for name, model in outcome.models.items():
            beaten = f"{name} lost to {outcome.best} on validation AUC."
            fate = literal(outcome.headline if name == outcome.best else beaten)
            store.update_run(model.run_id, name=f"{version} {name}")
            runs.set_tags(model.run_id, {runs.DESCRIPTION: f"{fate}\n\n{links}"})
        described = f"{literal(outcome.headline)}\n\n{links}"
        store.update_model_version(outcome.name, str(outcome.version), described)

    def _stand_for_the_best(self) -> None:
        """The table of runs folds a retrain's models away, so its own row shows the best one's."""
        best = client().get_run(self.outcome.models[self.outcome.best].run_id)
        figures = {k: v for k, v in best.data.metrics.items() if k.startswith(("test_", "valid_"))}
        runs.log_metrics(self.parent, figures)
        client().log_inputs(self.parent, best.inputs.dataset_inputs if best.inputs else None)

    def _upload(self, report: Path) -> None:
        client().log_artifact(self.parent, str(report))
        for picture in report.parent.glob("*.png"):
            client().log_artifact(self.parent, str(picture), "plots")
