"""A real process is killed in each step of a second night's retrain, which is then run again."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from recsys_core.training.trainer import Trainer
from tests.commands import PATIENCE, environment
from tests.flows import checks

pytestmark = pytest.mark.usefixtures("prefect")

ROOT = Path(__file__).parents[2]
CLIENT = "mlflow:MlflowClient"
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def uninterrupted():
    """Shared by the tests, and filled by the first, since the flow needs a test's fixtures."""
    return {}


@pytest.fixture
def expected(shop, tmp_path, uninterrupted, empty_store, prefect):
    """The second night's test predictions when it is left in peace."""
    if not uninterrupted:
        shutil.copy(empty_store, tmp_path)
        with mock.patch.dict(os.environ, RECSYS_HOME=str(tmp_path)):
            shop.publish(50)
            uninterrupted["rows"] = pd.read_parquet(shop.retrain().models["din"].predictions)
            shop.publish(40)
    return uninterrupted["rows"]


@pytest.mark.parametrize(
    ("owner", "function", "call", "epochs_left"),
    [
        pytest.param("recsys_core.data.writing", "write_segments", 2, 3, id="ingest"),
        pytest.param("recsys_core.training.trainer:Trainer", "save", 3, 1, id="train"),
        pytest.param("tasks.tracking.runs", "log_metrics", 1, 0, id="evaluate"),
        pytest.param(CLIENT, "log_model_artifacts", 1, 0, id="upload", marks=slow),
        pytest.param(CLIENT, "create_model_version", 1, 0, id="version", marks=slow),
        pytest.param(CLIENT, "set_registered_model_alias", 1, 0, id="alias"),
        pytest.param(CLIENT, "set_model_version_tag", 1, 0, id="journal", marks=slow),
    ],
)
def test_a_rerun_ends_as_if_nothing_had_happened(
    shop, expected, registry, owner, function, call, epochs_left
):
    shop.retrain()
    shop.publish(50)
    doomed = [sys.executable, "-m", "tests.flows.doomed", owner, function, str(call)]
    killed = subprocess.run(
        [*doomed, "run", shop.recipe], cwd=ROOT, env=environment(), timeout=PATIENCE
    )
    assert killed.returncode == -signal.SIGKILL
    checks.assert_the_champion_scores()
    checks.assert_every_dataset_is_whole()

    with mock.patch.object(Trainer, "epoch", autospec=True, side_effect=Trainer.epoch) as epoch:
        outcome = shop.retrain()
    assert epoch.call_count == epochs_left
    pd.testing.assert_frame_equal(pd.read_parquet(outcome.models["din"].predictions), expected)
    assert (len(registry.versions()), registry.champion().version, outcome.version) == (2, 2, 2)
    checks.assert_the_champion_scores()
    checks.assert_nothing_is_left_over()
