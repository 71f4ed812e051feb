"""`recsys up`: a real server, worker and MLflow UI, driven as an operator would."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from prefect.client.orchestration import SyncPrefectClient

from flows.services.service import listen
from tests.commands import (
    BIN,
    PATIENCE,
    alive,
    descendants,
    eventually,
    in_background,
    recsys,
    recsys_json,
)
from tests.flows import checks

ANY_PORTS = "--prefect-port", 0, "--mlflow-port", 0
NEVER = "--cron", "0 0 29 2 *"  # so that no night falls in the middle of a test
ENDLESS = ["training.epochs=1000", "training.patience=1000"]


def prefect_command(api, *arguments, cwd=None):
    environment = os.environ | {"PREFECT_API_URL": api}
    subprocess.run(
        [BIN / "prefect", "--no-prompt", *arguments],
        env=environment,
        cwd=cwd,
        check=True,
        timeout=PATIENCE,
    )


@dataclass
class Up:
    process: subprocess.Popen
    api: str
    mlflow: str
    client: SyncPrefectClient

    def start(self, **parameters):
        nightly = self.client.read_deployment_by_name("retrain/nightly")
        return self.client.create_flow_run_from_deployment(nightly.id, parameters=parameters).id

    def ending(self, run_id):
        eventually(lambda: self.client.read_flow_run(run_id).state.is_final(), every=1)
        return self.client.read_flow_run(run_id).state.name

    def finished_runs(self):
        return [run for run in self.client.read_flow_runs() if run.state.is_final()]

    def kill(self, words):
        """SIGKILL the service with these words in its command, with all that it has started."""
        [group] = {
            os.getpgid(p) for p, line in descendants(self.process.pid).items() if words in line
        }
        os.killpg(group, signal.SIGKILL)


@contextmanager
def up(*arguments, log, stop=signal.SIGTERM):
    with in_background("up", *arguments, "--json", log=log) as process:
        addresses = json.loads(process.stdout.readline() or pytest.fail(log.read_text()))
        with SyncPrefectClient(api := addresses["prefect_api"]) as client:
            yield Up(process, api, addresses["mlflow"], client)
        started = descendants(process.pid)
        process.send_signal(stop)
        assert process.wait(PATIENCE) == 0
        eventually(lambda: not alive(started))
        assert "Traceback" not in log.read_text()


def training(home):
    return list(home.glob("work/shop/runs/*/din/checkpoint.safetensors"))


def test_the_nightly_deployment_runs_on_the_worker(shop, registry, tmp_path):
    with up(
        shop.recipe, "--set", "training.epochs=2", *ANY_PORTS, *NEVER, log=tmp_path / "log"
    ) as stack:
        prefect_command(stack.api, "deployment", "run", "retrain/nightly", "--watch")
        assert registry.champion().flow_run_id == str(stack.finished_runs()[0].id)
        eventually(lambda: any("epoch 2" in line.message for line in stack.client.read_logs()))

        alias = {"name": "shop", "alias": "champion"}
        shown = httpx.get(f"{stack.mlflow}/api/2.0/mlflow/registered-models/alias", params=alias)
        assert shown.json()["model_version"]["version"] == "1"

        assert (
            recsys_json("run", shop.recipe, "--set", "training.epochs=2")["decision"] == "unchanged"
        )
        assert len(stack.finished_runs()) == 2
        assert "already running" in recsys("up", *ANY_PORTS, status=2).stderr

        for header in {"Origin": "https://example.org"}, {"Host": "example.org"}:
            assert httpx.post(f"{stack.api}/deployments/filter", headers=header).status_code == 403


@pytest.mark.parametrize("option", ["--prefect-port", "--mlflow-port"])
def test_a_port_in_use_is_named(option):
    with listen(0, option) as taken:
        port = taken.getsockname()[1]
        message = recsys("up", *ANY_PORTS, option, port, status=2).stderr
    assert f"Port {port} is in use" in message and option in message


def test_a_bad_schedule_is_refused():
    assert "--cron" in recsys("up", "--cron", "nightly", status=2).stderr


@pytest.mark.slow
def test_a_cron_tick_fires(shop, registry, tmp_path):
    every_minute = "--cron", "* * * * *"
    with up(
        shop.recipe, *every_minute, *ANY_PORTS, log=tmp_path / "log", stop=signal.SIGINT
    ) as stack:
        run = eventually(stack.finished_runs, every=1)[0]
        assert (run.auto_scheduled, run.state.name) == (True, "Completed")
    assert registry.champion().version == 1


@pytest.mark.slow
def test_new_data_starts_a_run_that_outlasts_a_restart_of_prefect(shop, registry, home, tmp_path):
    longer = "--set", "training={epochs: 40, patience: 40}"
    with up(shop.recipe, *longer, *ANY_PORTS, *NEVER, log=tmp_path / "log") as stack:
        prefect_command(stack.api, "event", "emit", "recsys.data.arrived", "--resource-id", "shop")
        eventually(lambda: training(home), every=0.05)
        stack.kill("prefect_app")
        [run] = eventually(stack.finished_runs, every=1)
        assert run.state.name == "Completed"
        assert stack.client.read_deployment(run.deployment_id).name == "new-data"
    assert registry.champion().version == 1


@pytest.mark.slow
def test_a_run_that_dies_with_its_worker_is_marked_and_frees_its_slot(
    shop, registry, home, tmp_path
):
    with up(shop.recipe, *ANY_PORTS, *NEVER, log=tmp_path / "log") as stack:
        doomed = stack.start(overrides=ENDLESS)
        eventually(lambda: training(home))
        stack.kill("worker start")
        following = stack.start()
        assert (stack.ending(doomed), stack.ending(following)) == ("Crashed", "Completed")
    assert registry.champion().version == 1
    checks.assert_nothing_is_left_over()


@pytest.mark.slow
def test_a_teams_own_server_takes_prefect_yaml_and_the_worker_of_up(
    shop, prefect, registry, tmp_path
):
    api = os.environ["PREFECT_API_URL"]
    with up(*ANY_PORTS, log=tmp_path / "log") as stack:
        assert stack.api == api
        os.environ["RECSYS_RECIPE"] = str(shop.recipe)
        prefect_command(api, "deploy", "--all", cwd=Path(__file__).parents[2])
        assert stack.ending(stack.start()) == "Completed"
    assert registry.champion().version == 1
