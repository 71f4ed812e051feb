"""What must hold after any fault."""

import mlflow
import numpy as np
from mlflow.models import Model

from recsys_core.data.dataset import Dataset
from recsys_core.workspace import Workspace
from tasks.tracking.registry import Registry
from tasks.tracking.store import client


def assert_the_champion_scores():
    registry = Registry("shop")
    example = Model.load(folder := registry.download(registry.champion())).load_input_example(
        str(folder)
    )
    assert np.isfinite(
        mlflow.pyfunc.load_model("models:/shop@champion").predict(example)["score"]
    ).all()


def assert_every_dataset_is_whole():
    for path in Workspace.of("shop").datasets.glob("[!.]*"):
        dataset = Dataset.open(path)
        assert len(dataset.held_out_rows("test")) == dataset.rows["test"]


def assert_nothing_is_left_over():
    store = client()
    runs = store.search_runs([store.get_experiment_by_name("shop").experiment_id])
    assert runs and "RUNNING" not in {run.info.status for run in runs}
    assert not list(Workspace.of("shop").root.glob("*/*.draft"))
