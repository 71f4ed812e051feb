"""Small saved models of each kind of input, and ways to put them in service."""

import json
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import pyarrow as pa
from safetensors.torch import save_file

from recsys_core.data.unparsing import raw_rows
from recsys_core.evaluation import evaluate
from recsys_core.folders import home
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, PREPARED, ROLES, SEQUENCES, START, TABLES
from tests.core.trained import trained, uncalibrated

BIG = 2**53
SHELVES = {"item": {"shelf": {"kind": "sparse", "history": "past_shelves"}}}
RICH = {"features": FEATURES, "history": {"max_length": 6, "delay": "2m"}}
SETTINGS = {
    "labelled": (LABELLED | TABLES, RICH),
    "positives": (ROLES | TABLES, RICH),
    "prepared": (PREPARED | TABLES, {"features": FEATURES | SHELVES, "history": {"max_length": 6}}),
    "sequences": (LABELLED, {"history": {"sequences": SEQUENCES}}),
    "windowed": (LABELLED | {"window": "1h"}, {}),
    "numbered": (LABELLED, {"history": {"max_length": 4, "delay": "2m"}}),
}
NOW = START + 86_400
ROW = {
    "item": 7,
    "time": NOW,
    "hist_item": [1, 7, 3],
    "hist_time": [NOW - 900, NOW - 600, NOW - 300],
    "hist_rating": [5, 1, 4],
}
"""For the `numbered` model."""


def log_of(name):
    log = logs.random_log(moments=100)
    if name == "numbered":
        ids = {"i0": BIG, "i2": BIG + 1, "i4": "007"}
        return [event | {"item": ids.get(event["item"], event["item"][1:])} for event in log]
    return logs.prepared(log) if name == "prepared" else log


@cache
def model(name, kind="din"):
    """Trained once per session. Tests leave its files alone."""
    folder, (data, sections) = Path(mkdtemp(dir=home())), SETTINGS[name]
    made = uncalibrated(trained(folder, log_of(name), data, models=[kind], **sections))
    weights = made.predictor.scorer.network.state_dict()
    save_file(weights, made.fit.model_path / "weights.safetensors")
    return made


def held_out(made):
    """The test rows as a user would send them, and the scores that evaluation gave them."""
    scores = evaluate(made.predictor, made.dataset)["score"].to_numpy()
    assert scores.std() > 1e-3
    return raw_rows(made.dataset, "test"), scores


def records(frame):
    return json.loads(json.dumps(pa.table(frame).to_pylist()))


def score(predictor, *rows):
    return predictor.predict(pd.DataFrame(rows, dtype=object))["score"].tolist()


def promote(made):
    """Log a model and make it the champion of `shop`. Returns its address."""
    from tasks.tracking.logged_model import log_model
    from tasks.tracking.registry import Entry, Registry
    from tasks.tracking.store import client, experiment_id

    registry, run_id = Registry("shop"), client().create_run(experiment_id("shop")).info.run_id
    uri = log_model(run_id, "model", made.fit.model_path, raw_rows(made.dataset, "test", 3))
    before = registry.champion()
    entry = Entry(decision="promoted", previous_champion=before and before.version)
    return registry.uri(registry.enter(uri, run_id, entry).version)
