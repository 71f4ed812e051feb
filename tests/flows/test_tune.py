import pytest

from flows.tune import tune
from recsys_core.recipe import load_recipe
from recsys_core.workspace import Workspace
from tests.commands import eventually, in_background, recsys, recsys_json

BRIEF = "training.epochs=2"


def runs_of(store):
    experiment = store.get_experiment_by_name("shop")
    runs = store.search_runs([experiment.experiment_id]) if experiment else []
    return {run.data.tags["part"]: run for run in runs}, len(runs)


def test_a_search_goes_on_under_one_run_and_its_recipe_trains_as_it_said(shop, store, prefect):
    first = tune(str(shop.recipe), [BRIEF], minutes=1e-6)
    assert len(first.trials) == 1
    tuned = tune(str(shop.recipe), [BRIEF], trials=3)
    assert (tuned.run_id, tuned.trials[0]) == (first.run_id, first.trials[0])
    assert len(list(Workspace.of("shop").datasets.glob("[!.]*"))) == 1

    runs, count = runs_of(store)
    assert (count, {run.info.status for run in runs.values()}) == (4, {"FINISHED"})
    for trial in tuned.trials:
        data = runs[f"trial.{trial.number}"].data
        assert (data.tags["mlflow.parentRunId"], data.metrics["valid_auc"]) == (
            tuned.run_id,
            trial.valid_auc,
        )
        assert (
            float(data.params["training.learning_rate"]) == trial.settings["training.learning_rate"]
        )
        assert not [name for name in data.metrics if "test" in name]
    assert not store.search_registered_models()

    shop.recipe = tuned.recipe
    assert shop.retrain().models["din"].valid_auc == tuned.valid_auc >= tuned.untuned_valid_auc


@pytest.mark.parametrize("options", [["--trials", 0], ["--output", "/"]])
def test_the_command_refuses_bad_options_before_anything_starts(shop, home, options):
    assert "Traceback" not in recsys("tune", shop.recipe, *options, status=2).stderr
    assert not list(home.iterdir())


@pytest.mark.slow
def test_a_killed_search_is_finished_by_the_same_command(shop, store, prefect, tmp_path):
    command = "tune", shop.recipe, "--trials", 4, "--set", "training={epochs: 6, patience: 6}"
    with in_background(*command, log=tmp_path / "log"):
        eventually(lambda: list(Workspace.of("shop").searches.glob("*/trial-2/checkpoint*")), 0.01)
    assert runs_of(store)[0]["trial.2"].info.status == "RUNNING"

    tuned = recsys_json(*command)
    assert [trial["number"] for trial in tuned["trials"]] == [1, 2, 3, 4]
    runs, count = runs_of(store)
    assert (count, {run.info.status for run in runs.values()}) == (5, {"FINISHED"})
    best = tuned["trials"][tuned["best"] - 1]["settings"]
    assert load_recipe(tuned["recipe"]).training.learning_rate == best["training.learning_rate"]
