"""The `recsys` command, as a process."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from tasks.recipes import as_parameter, read_recipe
from tests.commands import alive, descendants, eventually, in_background, recsys, recsys_json

HEAVY = {"prefect", "mlflow", "torch"}


def imports(done):
    """The packages that a command run with PYTHONPROFILEIMPORTTIME imported."""
    return set(re.findall(r"^import time:.*\| +(\w+)$", done.stderr, re.MULTILINE))


def test_help_imports_next_to_nothing():
    done = recsys("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "typer" in imports(done)
    assert not imports(done) & (HEAVY | {"pandas", "numpy", "pyarrow", "pydantic"})


def test_the_data_commands_start_no_prefect_mlflow_or_torch(tmp_path):
    def light(*arguments):
        done = recsys(*arguments, PYTHONPROFILEIMPORTTIME="1")
        assert not imports(done) & HEAVY
        return done.stdout

    simulation = json.loads(light("simulate", "--events", 2000, "--output", tmp_path, "--json"))
    (proposed := tmp_path / "proposed.yaml").write_text(light("init", tmp_path / "log"))
    assert json.loads(light("check", proposed, "--json"))["events"] == 2000
    light("export", simulation["recipe"], "--output", tmp_path / "rows")
    assert (tmp_path / "rows" / "train.parquet").exists()


def test_a_run_needs_no_server_and_a_second_one_no_torch(shop, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tasks.py").write_text("raise ImportError('the user has a tasks.py too')")
    first = recsys("run", "shop/recipe.yaml", "--json", HOME=str(tmp_path / "user"))
    outcome = json.loads(first.stdout)
    assert (outcome["decision"], outcome["version"], outcome["best"]) == ("promoted", 1, "din")
    assert outcome["dataset"]["rows"] == {"train": 6400, "valid": 800, "test": 800}
    assert outcome["models"]["din"]["test_auc"] > 0.5 < outcome["baselines"]["trees"]["test_auc"]
    assert not re.search("Traceback|Warning|\x1b", first.stderr), first.stderr
    assert not {"mlruns", "mlflow.db", ".prefect"} & {p.name for p in tmp_path.rglob("*")}

    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database:
        states = database.execute("SELECT DISTINCT state_name FROM task_run").fetchall()
    assert states == [("Completed",)]

    second = recsys("run", shop.recipe, "--json", PYTHONPROFILEIMPORTTIME="1")
    assert json.loads(second.stdout) == outcome | {"decision": "unchanged"}
    assert imports(second) & HEAVY == {"prefect", "mlflow"}


def test_a_killed_run_leaves_no_server_behind(shop, tmp_path):
    with in_background("run", shop.recipe, log=tmp_path / "log") as run:
        eventually(lambda: len(descendants(run.pid)) >= 2)
        started = descendants(run.pid)
    eventually(lambda: not alive(started))


@pytest.mark.parametrize(
    ("override", "named"), [("training.epohcs=1", "epohcs"), ("data.item=sku", "'sku'")]
)
def test_bad_input_gets_one_message_and_changes_nothing(
    shop, prefect, registry, home, override, named
):
    done = recsys("run", shop.recipe, "--set", override, "--json", status=2)
    assert named in done.stderr and done.stderr.count("Error") == 1
    assert "Traceback" not in done.stderr and "attempt" not in done.stderr
    assert (done.stdout, registry.versions(), list(home.glob("work/*/datasets/*"))) == ("", [], [])


def test_status_and_rollback(shop, prefect, store):
    shop.retrain()
    shop.publish(50)
    second = shop.retrain()
    assert recsys_json("rollback", "shop") == {"champion": 1, "rolled_back": 2}
    assert "no earlier champion" in recsys("rollback", "shop", status=2).stderr

    status = recsys_json("status", "shop", "--max-age", "1h")
    assert status["champion"] == 1
    assert [(v["version"], v["decision"]) for v in status["versions"]] == [
        (1, "promoted"),
        (2, "promoted"),
    ]
    assert status["versions"][1]["test_auc"] == second.models["din"].test_auc
    late = recsys("status", "shop", "--max-age", "0s", status=1)
    assert second.reason in late.stdout and "rolled back" in late.stdout
    assert "no successful run" in late.stderr


def test_secrets_in_an_override_reach_the_recipe_and_not_prefect(shop):
    url = "https://ann:hunter2@127.0.0.1/log.csv"
    parameter = as_parameter([f"data.path={url}"])
    assert "hunter2" not in parameter[0]
    assert read_recipe(str(shop.recipe), parameter).data.path == url
