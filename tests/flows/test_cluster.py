"""The commands on a real Ray cluster of two nodes, against the same on one machine."""

import json
import os
import secrets
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pandas as pd
import pytest

from flows.score import score
from recsys_core.data import arranging
from tests.commands import BIN, PATIENCE, environment, eventually
from tests.flows import checks, many_parts
from tests.flows.namespaces import two_hosts
from tests.shop import NIGHTS, Shop

ROOT = Path(__file__).parents[2]
SMALL_NODE = "--num-cpus=1", "--object-store-memory=100000000"
TRAINING = "training={epochs: 5, patience: 5, batch_size: 256, precision: float32}"
"""With so few rows rounding alone moves the AUC, and bfloat16 rounds far more."""

pytestmark = pytest.mark.slow


class Cluster:
    def __init__(self, hosts, folder):
        self.head, self.other = hosts
        self.folder, self.address = folder, f"{self.head.address}:6379"
        self.variables = dict.fromkeys(["HOME", "RAY_TMPDIR"], str(folder))
        self.variables |= {"RAY_AUTH_TOKEN": secrets.token_hex(), "OMP_NUM_THREADS": "1"}

    @contextmanager
    def started(self, host, log, *command, **variables):
        inherited = {
            name: value
            for name, value in environment().items()
            if name != "PREFECT_API_URL" and not name.lower().endswith("_proxy")
        }
        with log.open("w") as errors:
            process = subprocess.Popen(
                host.command(*command),
                stdout=subprocess.PIPE if command[0] == sys.executable else errors,
                stderr=errors,
                env=inherited | self.variables | variables,
                cwd=ROOT,
            )
        with process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def node(self, host, *arguments):
        log = self.folder / f"{host.address}.log"
        command = BIN / "recsys", "node", host.address, *arguments, *SMALL_NODE
        with self.started(host, log, *command, PYTHONUNBUFFERED="1") as process:
            eventually(lambda: "runtime started" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield

    def recsys(self, *arguments, meanwhile=lambda process: None, status=0, **variables):
        """On the head node. Returns the command's JSON object, and its log."""
        log, setting = self.folder / "command.log", f"cluster.address={self.address}"
        command = sys.executable, "-m", many_parts.__name__, *arguments, "--set", setting, "--json"
        with self.started(self.head, log, *command, **variables) as process:
            try:
                meanwhile(process)
                printed, _ = process.communicate(timeout=PATIENCE)
            finally:
                print(log.read_text())
        assert process.returncode == status
        return json.loads(printed or "null"), log.read_text()


@pytest.fixture(scope="module")
def cluster():
    # A socket's path must be shorter than pytest's folders are.
    with TemporaryDirectory(prefix="ray") as folder, ExitStack() as stack:
        cluster = Cluster(stack.enter_context(two_hosts(Path(folder))), Path(folder))
        stack.enter_context(cluster.node(cluster.head, "--", "--include-dashboard=false"))
        stack.enter_context(cluster.node(cluster.other, "--join", cluster.address, "--"))
        yield cluster


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def task_runs(home):
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database:
        return dict(database.execute("SELECT name, state_name FROM task_run"))


def test_a_retrain_outlives_a_worker_and_ends_as_on_one_machine(
    cluster, tmp_path, home, registry, empty_store, prefect
):
    shop = Shop(tmp_path / "shop", events=30_000, night=NIGHTS)
    shutil.copy(empty_store, tmp_path)
    with (
        mock.patch.dict(os.environ, RECSYS_HOME=str(tmp_path), MLFLOW_TRACKING_URI=""),
        mock.patch.object(arranging, "EVENTS_PER_PART", many_parts.EVENTS_PER_PART),
    ):
        alone = shop.retrain(TRAINING)

    def kill_a_worker(command):
        pattern = "work/shop/runs/*/din/checkpoint.safetensors"
        eventually(lambda: any(home.glob(pattern)) or command.poll() is not None, 0.05)
        for pid, line in cluster.other.processes().items():
            if line.startswith("ray::RayTrainWorker"):
                os.kill(pid, signal.SIGKILL)

    ran, log = cluster.recsys("run", shop.recipe, "--set", TRAINING, meanwhile=kill_a_worker)
    assert "training on 2 worker(s)" in log.partition("train din failed")[2]
    assert "resuming after epoch" in log and "epoch 5, loss" in log
    assert files(ran["dataset"]["path"]) == files(alone.dataset.path)
    assert len(list(Path(ran["dataset"]["path"], "train").iterdir())) == 3
    assert alone.models["din"].test_auc > 0.6
    assert ran["models"]["din"]["test_auc"] == pytest.approx(alone.models["din"].test_auc, abs=3e-3)
    assert (len(registry.versions()), registry.champion().version) == (1, 1)
    checks.assert_the_champion_scores()
    checks.assert_nothing_is_left_over()
    assert shop.retrain(TRAINING).decision == "unchanged"

    scoring = "score", shop.recipe, shop.file, "--output"
    cluster.recsys(*scoring, tmp_path / "spread.parquet")
    score(str(shop.file), str(tmp_path / "alone.parquet"), str(shop.recipe))
    spread, expected = (pd.read_parquet(tmp_path / f"{n}.parquet") for n in ("spread", "alone"))
    pd.testing.assert_frame_equal(spread, expected, atol=1e-5)

    tuned, _ = cluster.recsys("tune", shop.recipe, "--trials", 2, "--set", "training.epochs=1")
    assert [trial["state"] for trial in tuned["trials"]] == ["complete"] * 2

    states = task_runs(home)
    assert {"scatter piece 1", "score part 3", "trial 2"} <= states.keys()
    assert set(states.values()) == {"Completed"}


def test_a_bad_row_on_a_node_is_bad_input(cluster, shop, store):
    shop.publish(NIGHTS, lambda log: log.assign(time="soon"))
    _, log = cluster.recsys("run", shop.recipe, status=2)
    assert "'soon'" in log and "Traceback" not in log


def test_a_home_that_the_nodes_do_not_share_is_refused(cluster, shop):
    _, log = cluster.recsys("run", shop.recipe, status=2, RECSYS_HOME="/mnt/home")
    assert "(2 of 2) does not see /mnt/home" in log
