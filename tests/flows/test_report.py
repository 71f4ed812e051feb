"""What a retrain shows in MLflow, in Prefect and on the terminal."""

from pathlib import Path

import pytest
from prefect.client.schemas.filters import ArtifactFilter

from flows.cli.summary import summary
from flows.retrain import retrain
from recsys_core.data.ingest import ingest
from recsys_core.report import page
from tasks.tracking import runs
from tasks.tracking.pages import Pages
from tasks.tracking.store import experiment_id
from tests.commands import eventually
from tests.core.data.logs import random_log, recipe_for

pytestmark = pytest.mark.usefixtures("prefect", "store")


def test_the_uis_describe_the_decision_and_lead_to_each_other(shop, store, registry, prefect):
    outcome = retrain(str(shop.recipe), ["models=[din, pooling]", "training.epochs=1"])
    best = store.get_run(outcome.models[outcome.best].run_id)
    parent = store.get_run(best.data.tags["mlflow.parentRunId"])
    names = [store.get_run(model.run_id).info.run_name for model in outcome.models.values()]
    assert [parent.info.run_name, *names] == [
        f"v1 promoted ({outcome.best})",
        "v1 din",
        "v1 pooling",
    ]
    assert parent.data.metrics["test_auc"] == best.data.metrics["test_auc"]
    logged = store.download_artifacts(parent.info.run_id, "report.html")
    assert Path(logged).read_bytes() == outcome.report.read_bytes()
    assert "plots/roc.png" in [f.path for f in store.list_artifacts(parent.info.run_id, "plots")]
    [model] = store.search_logged_models([best.info.experiment_id])
    assert model.source_run_id == best.info.run_id

    flow_run = registry.champion().flow_run_id
    assert prefect.read_flow_run(flow_run).name == "shop v1 promoted"
    artifacts = prefect.read_artifacts(
        artifact_filter=ArtifactFilter(flow_run_id={"any_": [flow_run]})
    )
    assert [a.data for a in artifacts if a.type == "progress"] == [100, 100]
    [note] = [artifact.data for artifact in artifacts if artifact.key == "retrain-shop"]
    for text in (
        note,
        parent.data.tags["mlflow.note.content"],
        store.get_model_version("shop", 1).description,
    ):
        assert outcome.reason in text
        assert f"/runs/{parent.info.run_id}/artifacts/report.html" in text
        assert f"/flow-run/{flow_run})" in text


def test_runs_on_other_test_rows_have_another_dataset(store, tmp_path):
    def judged_on(**sections):
        recipe = recipe_for(tmp_path, random_log(), **sections)
        run_id = store.create_run(experiment_id("shop")).info.run_id
        runs.log_settings(run_id, recipe, recipe.models[0], ingest(recipe, tmp_path), "test")
        [given] = store.get_run(run_id).inputs.dataset_inputs
        return given.dataset.digest

    assert judged_on() == judged_on(history={"max_length": 5}) != judged_on(split={"test": 0.2})


@pytest.mark.parametrize("owner, name", [(page, "write_report"), (Pages, "publish")])
def test_a_failing_report_neither_loses_nor_repeats_a_promotion(
    shop, store, registry, prefect, monkeypatch, owner, name
):
    def fail(*arguments):
        raise OSError("No room.") if name == "publish" else ZeroDivisionError("A fault.")

    monkeypatch.setattr(owner, name, fail)
    state = retrain(str(shop.recipe), ["training.epochs=1"], return_state=True)
    outcome = state.result()
    assert (state.name, outcome.decision) == ("Completed", "promoted")
    assert (outcome.report is None) == (name == "write_report")
    assert ("Report:" in summary(outcome, shop.recipe, [])) == (name == "publish")
    query = {
        "event": {"name": ["recsys.retrain.promoted"]},
        "related": {"id": [f"prefect.flow-run.{state.state_details.flow_run_id}"]},
    }
    eventually(
        lambda: prefect.request("POST", "/events/filter", json={"filter": query}).json()["events"]
    )
    again = shop.retrain("training.epochs=1")
    assert (again.decision, again.report) == ("unchanged", outcome.report)
    assert [version.decision for version in registry.versions()] == ["promoted"]
    assert registry.champion().version == 1
