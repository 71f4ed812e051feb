"""The flow, in this process, against a real Prefect server and MLflow store."""

import re
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from prefect.automations import AutomationCore
from prefect.blocks.webhook import Webhook
from prefect.client.schemas.filters import FlowRunFilter

from flows.ingest import ingest
from flows.retrain import retrain
from recsys_core import training
from recsys_core.data.dataset import Dataset
from recsys_core.data.unparsing import raw_rows
from recsys_core.errors import BadInput
from recsys_core.workspace import Workspace
from tests.commands import eventually

pytestmark = pytest.mark.usefixtures("prefect", "store")

SCORE = """
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model("models:/shop@champion")
model.predict(pandas.read_parquet(sys.argv[1])).to_parquet(sys.argv[1])
assert not {"flows", "tasks", "prefect"} & sys.modules.keys()
"""


def all_runs(store):
    return store.search_runs([store.get_experiment_by_name("shop").experiment_id])


def event(prefect, name, flow_run_id):
    """Wait for the event of this name that a flow run emitted."""
    query = {"event": {"name": [name]}, "related": {"id": [f"prefect.flow-run.{flow_run_id}"]}}

    def found():
        return prefect.request("POST", "/events/filter", json={"filter": query}).json()["events"]

    return eventually(found)[0]


def test_a_first_run_leads_from_the_log_to_a_champion(shop, store, registry, prefect, tmp_path):
    outcome = shop.retrain("models=[din, dien]")
    assert (outcome.decision, outcome.version) == ("promoted", 1)
    assert outcome.best == max(outcome.models, key=lambda name: outcome.models[name].valid_auc)
    best, dataset = outcome.models[outcome.best], Dataset.open(outcome.dataset.path)

    champion = registry.champion()
    assert (champion.run_id, champion.test_auc) == (best.run_id, best.test_auc)
    assert champion.data_digest == dataset.data_digest
    assert champion.package_version == version("recsys-pipeline")
    assert "recipe.yaml" in [file.path for file in store.list_artifacts(champion.run_id)]
    only_ours = FlowRunFilter(id={"any_": [champion.flow_run_id]})
    steps = {"ingest", "train din", "train dien", "evaluate", "register"}
    eventually(
        lambda: steps <= {run.name for run in prefect.read_task_runs(flow_run_filter=only_ours)}
    )
    assert (
        event(prefect, "recsys.retrain.promoted", champion.flow_run_id)["payload"]["version"] == 1
    )

    assert {run.info.status for run in all_runs(store)} == {"FINISHED"}
    for name, model in outcome.models.items():
        run = store.get_run(model.run_id)
        assert (run.data.params["model.kind"], run.data.params["training.epochs"]) == (name, "3")
        assert run.data.metrics["test_auc"] == model.test_auc
        assert [m.step for m in store.get_metric_history(model.run_id, "epoch_valid_auc")] == [
            1,
            2,
            3,
        ]

    raw_rows(dataset, "test", dataset.rows["test"]).to_parquet(rows := tmp_path / "rows.parquet")
    subprocess.run([sys.executable, "-c", SCORE, rows], check=True, cwd=tmp_path)
    evaluated = pd.read_parquet(best.predictions)["score"]
    np.testing.assert_allclose(pd.read_parquet(rows)["score"], evaluated, atol=1e-5)


def test_the_same_data_and_recipe_are_not_trained_on_again(shop, store, registry, prefect):
    first = shop.retrain()
    runs = len(all_runs(store))
    moved = shop.file.parent.rename(shop.file.parent.with_name("moved"))
    again = shop.retrain(f"data.path={moved}", "retention.runs=9")
    assert again == first.model_copy(update={"decision": "unchanged"})
    assert (len(all_runs(store)), len(registry.versions())) == (runs, 1)

    forced = retrain(str(shop.recipe), [f"data.path={moved}"], force=True, return_state=True)
    assert (forced.name, forced.is_completed()) == ("Rejected", True)
    assert forced.result().models["din"].predictions != first.models["din"].predictions
    assert store.get_registered_model("shop").aliases == {"champion": 1, "challenger": 2}
    rejection = event(prefect, "recsys.retrain.rejected", forced.state_details.flow_run_id)
    assert "no newer data" in rejection["payload"]["reason"]
    assert shop.retrain(f"data.path={moved}").version == 2


def test_the_ingest_flow_builds_what_a_retrain_then_uses(shop):
    path = ingest(str(shop.recipe))
    built = (path / "manifest.json").stat().st_mtime_ns
    assert shop.retrain().dataset.path == path
    assert (path / "manifest.json").stat().st_mtime_ns == built


def test_without_test_rows_a_version_is_registered_and_not_promoted(shop, registry):
    outcome = shop.retrain("split.test=0")
    assert (outcome.decision, outcome.version, registry.champion()) == ("rejected", 1, None)
    assert "no test rows" in outcome.reason
    assert outcome.models["din"].test_auc is None
    assert outcome.models["din"].valid_auc > 0.5 < outcome.baselines["popularity"].valid_auc


def test_an_io_error_is_retried_and_bad_input_is_not(shop, store, prefect, monkeypatch):
    errors, real = [BadInput("Bad."), OSError("Gone.")], training.train

    def unreliable(*arguments):
        if errors:
            raise errors.pop(0)
        return real(*arguments)

    monkeypatch.setattr(training, "train", unreliable)
    state = retrain(str(shop.recipe), return_state=True)
    assert state.is_failed() and len(errors) == 1
    assert {run.info.status for run in all_runs(store)} == {"FAILED"}
    failure = event(prefect, "recsys.retrain.failed", state.state_details.flow_run_id)
    assert "Bad." in failure["payload"]["reason"]

    assert shop.retrain().version == 1
    assert sorted(run.info.status for run in all_runs(store)) == 2 * ["FAILED"] + 2 * ["FINISHED"]


def test_pruning_spares_what_registered_versions_need(shop, registry):
    brief = "retention={datasets: 1, runs: 1}", "gate.margin=1"
    first = shop.retrain(*brief)
    shop.publish(50)
    shop.retrain(*brief)
    workspace = Workspace.of("shop")
    assert not first.dataset.path.exists()
    assert len(list(workspace.runs.iterdir())) == 1

    registry.roll_back()
    shop.publish(40)
    recalled = shop.retrain(*brief)
    assert (recalled.decision, recalled.version) == ("unchanged", 1)
    assert recalled.dataset.path.exists() and recalled.models["din"].predictions is None
    shop.publish(60)
    assert "against the champion's" in shop.retrain(*brief).reason


def test_a_warm_start_needs_newer_data_and_the_champions_recipe(shop):
    def warm(*overrides, force=False):
        settings = "training.warm_start=true", "models=[din, pooling]", "gate.margin=1"
        outcome = shop.retrain(*settings, *overrides, force=force)
        return [model.warm_start for model in outcome.models.values()]

    assert warm() == [False, False]
    assert warm(force=True) == [False, False]
    shop.publish(50)
    assert warm("gate.min_rows=50") == [True, True]
    shop.publish(60)
    assert warm("training.seed=1") == [False, False]


def test_the_champions_choice_of_history_events_is_kept(shop):
    def at_rate(rate):
        share = 100 * rate / shop.events["clicked"].mean()
        return lambda log: log.assign(clicked=log["clicked"] * (log["time"] % 100 < share))

    shop.publish(40, at_rate(0.17))
    assert shop.retrain().dataset.history_events == "positive"
    shop.publish(50, at_rate(0.25))
    assert shop.retrain().dataset.history_events == "positive"
    assert shop.retrain().decision == "unchanged"
    assert shop.retrain("gate.ignore_champion=true").dataset.history_events == "all"


def test_the_manuals_alert_reaches_a_webhook(shop, prefect):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    manual = (Path(__file__).parents[2] / "docs" / "operating.md").read_text()
    [alert] = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    with HTTPServer(("127.0.0.1", 0), Hook) as server, ExitStack() as cleanup:
        threading.Thread(target=server.serve_forever).start()
        cleanup.callback(server.shutdown)
        block = Webhook(url=f"http://127.0.0.1:{server.server_port}").save("alerts", overwrite=True)
        automation = AutomationCore(**yaml.safe_load(alert.replace("BLOCK_ID", str(block))))
        cleanup.callback(prefect.delete_automation, prefect.create_automation(automation))
        with pytest.raises(BadInput):
            shop.retrain("data.item=sku")
        eventually(lambda: any("retrain.failed" in text and "sku" in text for text in received))
