import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from recsys_core import metrics
from recsys_core.data import arranging
from recsys_core.data.ingest import ingest
from recsys_core.data.unparsing import raw_rows
from recsys_core.errors import BadInput
from recsys_core.evaluation import evaluate
from recsys_core.models import embeddings
from recsys_core.training import train
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, PREPARED, ROLES, START, TABLES, random_log
from tests.core.trained import BRIEF, trained, uncalibrated
from tests.reference import metrics as reference

DICE = {"activation": "dice", "attention_activation": "dice", "attention": "mlp"}
MODELS = {
    "pooling": {"kind": "pooling"},
    "din": {"kind": "din"} | DICE,
    "dien": {"kind": "dien"} | DICE,
}
THOROUGH = BRIEF | {"epochs": 3, "patience": 3}


def weights(fit):
    stored = load_file(fit.model_path / "weights.safetensors")
    return {name: values.tobytes() for name, values in stored.items()}


def scores(model, split="test"):
    return evaluate(model.predictor, model.dataset, split)["score"].to_numpy()


@pytest.mark.parametrize("data", [LABELLED, ROLES], ids=["labelled", "positives"])
def test_a_seed_repeats_exactly_and_another_does_not(tmp_path, data):
    first, again, other = (
        trained(tmp_path / name, random_log(), data, training=BRIEF | seed, models=["dien"]).fit
        for name, seed in [("a", {}), ("b", {}), ("c", {"seed": 1})]
    )
    assert weights(first) == weights(again) != weights(other)


@pytest.mark.parametrize(("data", "sparse_from"), [(LABELLED, 10**9), (ROLES, 1)])
@pytest.mark.parametrize("finished_epochs", [0, 2, 3])
def test_an_interrupted_training_resumes_to_the_same_weights(
    tmp_path, monkeypatch, data, sparse_from, finished_epochs
):
    def interrupt(progress):
        if progress.epoch > finished_epochs or (progress.finished and progress.epoch == 3):
            raise KeyboardInterrupt

    monkeypatch.setattr(embeddings, "SPARSE_FROM", sparse_from)
    whole = trained(tmp_path, random_log(), data, training=THOROUGH, models=[MODELS["dien"]])
    job = whole.dataset, whole.recipe, whole.recipe.models[0], tmp_path / "interrupted"
    with pytest.raises(KeyboardInterrupt):
        train(*job, observe=interrupt)
    seen = []
    resumed = train(*job, observe=seen.append)

    assert {progress.epoch for progress in seen} == set(range(finished_epochs + 1, 4))
    assert [p.train_loss for p in resumed.curve] == [p.train_loss for p in whole.fit.curve]
    assert weights(resumed) == weights(whole.fit)
    assert train(*job, observe=pytest.fail) == resumed


def test_the_best_epoch_is_saved_and_patience_ends_the_rest(tmp_path):
    settings = BRIEF | {"epochs": 50, "patience": 3}
    model = trained(tmp_path, random_log(), training=settings, split={"valid": 0.3})
    aucs = [point.valid_auc for point in model.fit.curve]
    labels = model.dataset.held_out_rows("valid")["label"].to_numpy()

    assert len(aucs) == model.fit.best_epoch + 3
    assert aucs[-1] < max(aucs) == model.fit.valid_auc
    assert reference.auc(labels, scores(model, "valid")) == pytest.approx(max(aucs))


def test_a_new_process_scores_raw_ids_the_same(tmp_path):
    model = trained(tmp_path, random_log(), ROLES | TABLES, features=FEATURES, models=["dien"])
    raw_rows(model.dataset, "test").to_parquet(tmp_path / "rows.parquet")
    expected, folder = scores(model), model.fit.model_path.rename(tmp_path / "moved")
    for name in "log.csv", "items.csv", "users.csv":
        (tmp_path / name).unlink()
    model.dataset.path.rename(tmp_path / "gone")
    script = (
        "import sys, pandas; from recsys_core.predictor import Predictor;"
        "print(Predictor.load(sys.argv[1]).predict(pandas.read_parquet(sys.argv[2])).score.tolist())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, folder, tmp_path / "rows.parquet"]
    )
    assert json.loads(printed) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("length", [0, 1])
@pytest.mark.parametrize("model", MODELS)
def test_histories_that_are_all_empty_or_all_of_one_event(tmp_path, model, length):
    samples = [event | {"past": event["action"] * length} for event in random_log()]
    data = PREPARED | TABLES | ({"label": None} if model == "din" else {})
    found = scores(trained(tmp_path, samples, data, features=FEATURES, models=[MODELS[model]]))
    assert ((found > 0) & (found < 1)).all()


@pytest.mark.parametrize("model", MODELS)
def test_batches_of_one_row_and_so_of_one_class(tmp_path, model):
    sections = {"history": {"group_size": 1}, "split": {"valid": 0.25, "test": 0.25}}
    settings = BRIEF | {"batch_size": 1}
    log = random_log(events=40, users=4)
    found = scores(trained(tmp_path, log, training=settings, models=[MODELS[model]], **sections))
    assert ((found > 0) & (found < 1)).all()


@pytest.mark.parametrize("data", [LABELLED, ROLES], ids=["labelled", "positives"])
def test_an_epoch_over_many_parts_takes_every_sample_once(tmp_path, monkeypatch, data):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 20)
    model = trained(tmp_path, random_log(), data)
    assert model.fit.curve[0].samples == pytest.approx(model.dataset.rows["train"], abs=2)
    assert len(scores(model)) == model.dataset.rows["test"]


def test_the_last_event_of_a_long_history_counts_and_the_first_does_not(tmp_path):
    model = uncalibrated(trained(tmp_path, random_log(), history={"max_length": 4}))
    row = {"item": "i1", "time": START + 9, "hist_time": [START + n for n in range(5)]}
    pasts = ["i0 i1 i2 i3 i4", "i5 i1 i2 i3 i4", "i0 i1 i2 i3 i5"]
    frame = pd.DataFrame([row | {"hist_item": p.split(), "hist_rating": [5] * 5} for p in pasts])
    plain, other_first, other_last = model.predictor.predict(frame)["score"]
    assert abs(plain - other_first) < 1e-7 < 1e-5 < abs(plain - other_last)


def liked_and_disliked(events=4000):
    """Half the items are liked 9 times in 10, and the rest once in 10."""
    random = np.random.default_rng(0)
    return [
        event | {"rating": 5 if random.random() < (0.9, 0.1)[int(event["item"][1:]) % 2] else 1}
        for event in random_log(events=events, users=1000, moments=10_000)
    ]


@pytest.mark.parametrize("signals", [{}, {"signals": []}], ids=["default", "plain"])
def test_scores_are_probabilities_and_an_unseen_id_lies_between(tmp_path, signals):
    sections = {"models": [{"kind": "din"} | signals], "split": {"valid": 0.2, "test": 0.2}}
    model = trained(tmp_path, liked_and_disliked(), training=THOROUGH, **sections)
    labels = model.dataset.held_out_rows("test")["label"].to_numpy()
    rows = raw_rows(model.dataset, "test", 100)
    liked, disliked, unseen = (
        model.predictor.predict(rows.assign(item=item))["score"].mean()
        for item in ("i0", "i1", "never seen")
    )
    assert metrics.calibration_error(labels, scores(model)) < 0.05
    assert (liked, disliked) == pytest.approx((0.9, 0.1), abs=0.07)
    assert 0.25 < unseen < 0.75


def test_calibration_mends_a_shift_in_the_rate_of_labels(tmp_path):
    log = [event | {"time": START + n} for n, event in enumerate(random_log(events=1000))]
    log[800:] = [event | {"rating": 1 if n % 10 else 5} for n, event in enumerate(log[800:])]
    assert scores(trained(tmp_path, log)).mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    ("data", "history", "options", "message"),
    [
        (ROLES, {}, {"auxiliary": "label"}, "auxiliary.*positives alone"),
        (LABELLED, {"events": "positive"}, {"auxiliary": "label"}, "auxiliary.*positives alone"),
        (LABELLED, {}, {"embedding_sizes": {"itme": 4}}, "embedding_sizes: 'itme'"),
    ],
)
def test_options_that_do_not_fit_the_data_are_refused(tmp_path, data, history, options, message):
    with pytest.raises(BadInput, match=message):
        trained(tmp_path, random_log(), data, history=history, models=[{"kind": "dien"} | options])


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_diverged_network_is_not_saved(tmp_path):
    settings = THOROUGH | {"learning_rate": 1e30, "embedding_rate": 1e30}
    recipe = logs.recipe_for(tmp_path, random_log(), training=settings)
    with pytest.raises(FloatingPointError, match="learning_rate"):
        train(ingest(recipe, tmp_path), recipe, recipe.models[0], tmp_path / "fit")
    assert not (tmp_path / "fit" / "model").exists()
