"""Rivals, servers that go away, and a disk that fills."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from flows.services.service import HOST, Service, listen
from tasks.tracking.registry import Registry
from tests.commands import (
    PATIENCE,
    environment,
    eventually,
    in_background,
    recsys,
    recsys_json,
)
from tests.flows import checks

pytestmark = pytest.mark.slow


def test_two_runs_at_once_in_a_new_home_make_one_version(shop, tmp_path):
    with ExitStack() as stack:
        logs = [tmp_path / "a.log", tmp_path / "b.log"]
        runs = [
            stack.enter_context(in_background("run", shop.recipe, "--json", log=log))
            for log in logs
        ]
        printed = [run.communicate(timeout=PATIENCE)[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], [log.read_text() for log in logs]
    assert sorted(json.loads(text)["decision"] for text in printed) == ["promoted", "unchanged"]
    assert len(Registry("shop").versions()) == 1
    checks.assert_nothing_is_left_over()


def test_a_run_outlasts_an_mlflow_server_that_goes_away(shop, prefect, tmp_path):
    with listen(0, "") as free:
        port = free.getsockname()[1]
    options = ["--host", HOST, "--port", str(port), "--workers", "1"]
    options += ["--backend-store-uri", f"sqlite:///{tmp_path}/team.db"]
    options += ["--artifacts-destination", str(tmp_path / "artifacts")]
    os.environ.update(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_ENABLE_AI_GATEWAY="false")
    log = tmp_path / "run.log"
    with Service("team-mlflow", ["mlflow", "server", *options]) as server:
        server.wait_until_healthy(port, "/health")
        os.environ["MLFLOW_TRACKING_URI"] = f"http://{HOST}:{port}"
        shop.retrain()
        shop.publish(50)
        patient = {"RECSYS_RETRY_SECONDS": ",".join(40 * ["3"])}
        with in_background("run", shop.recipe, "--json", log=log, **patient) as run:
            eventually(lambda: "epoch 1" in log.read_text(), every=0.02)
            os.killpg(server.process.pid, signal.SIGKILL)
            server.stop()
            eventually(lambda: "failed (attempt 1)" in log.read_text())
            server.start()
            outcome = json.loads(run.communicate(timeout=PATIENCE)[0])
        assert (outcome["decision"], outcome["version"]) == ("promoted", 2)
        checks.assert_the_champion_scores()
        checks.assert_nothing_is_left_over()
        assert shop.retrain().decision == "unchanged"
        assert recsys_json("rollback", "shop") == {"champion": 1, "rolled_back": 2}
    message = recsys("status", "shop", status=1).stderr
    assert str(port) in message and "Traceback" not in message


def test_a_full_disk_fails_cleanly_and_loses_nothing(shop, prefect, home):
    own_mounts = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*own_mounts, "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    script = [sys.executable, "-m", "tests.flows.small_disk", shop.recipe.parent / "small"]
    subprocess.run(
        [*own_mounts, *script],
        cwd=Path(__file__).parents[2],
        check=True,
        env=environment(PREFECT_HOME=os.environ["PREFECT_HOME"]),
    )
