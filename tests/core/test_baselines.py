import pytest

from recsys_core import baselines
from recsys_core.data import arranging
from recsys_core.metrics import auc
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, PREPARED, ROLES, TABLES, dataset_of, random_log
from tests.reference import rows as reference


def test_popularity_is_the_items_shrunk_rate_in_training(tmp_path):
    log = random_log(items=150)
    dataset, training = dataset_of(tmp_path, log), reference.split_by_time(log, 30, 30)["train"]
    overall = sum(map(logs.label, training)) / len(training)
    expected = []
    for item in dataset.held_out_rows("test")["item"].to_pylist():
        labels = [logs.label(event) for event in training if event["item"] == item]
        expected.append((sum(labels) + 5 * overall) / (len(labels) + 5))
    assert baselines.popularity(dataset, "test") == pytest.approx(expected)


CAUSES = {
    "context": lambda event, past: event["device"] == "phone",
    "number": lambda event, past: (event["price"] or 0) > 10,
    "history": lambda event, past: event["item"] in [other["item"] for other in past[-50:]],
}


@pytest.mark.parametrize("split", ["valid", "test"])
@pytest.mark.parametrize("cause", CAUSES)
def test_trees_find_a_plain_cause_and_keep_the_rows_in_order(tmp_path, monkeypatch, cause, split):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 200)
    log = random_log(events=600, users=40)
    log = [e | {"rating": 5 * CAUSES[cause](e, reference.earlier(log, e))} for e in log]
    dataset = dataset_of(tmp_path, log, LABELLED | TABLES, features=FEATURES, split={"by": "time"})
    labels = dataset.held_out_rows(split)["label"].to_numpy()
    assert auc(labels, baselines.trees(dataset, split)) > 0.95


def test_trees_learn_who_seldom_declines_where_histories_do_not_say(tmp_path):
    log = random_log(events=600, users=40)
    keen = sorted({event["user"] for event in log})[::2]
    log = [event | {"rating": 5 * (event["user"] in keen)} for event in log]
    history, vocabularies = {"events": "positive", "delay": "1000d"}, {"min_user_count": 1}
    dataset = dataset_of(tmp_path, log, history=history, vocabularies=vocabularies)
    labels = dataset.held_out_rows("test")["label"].to_numpy()
    assert auc(labels, baselines.trees(dataset, "test")) > 0.95


def test_trees_learn_from_a_bounded_number_of_rows_and_score_them_all(tmp_path, monkeypatch):
    def noting(booster, x, y, X_val, y_val):
        sizes.extend([len(y), len(y_val)])
        return fit(booster, x, y, X_val=X_val, y_val=y_val)

    sizes, fit = [], baselines.HistGradientBoostingClassifier.fit
    monkeypatch.setattr(baselines.HistGradientBoostingClassifier, "fit", noting)
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 100)
    monkeypatch.setattr(baselines, "_MAX_ROWS", 60)
    dataset = dataset_of(tmp_path, random_log(events=800, users=400), split={"valid": 300})
    assert len(baselines.trees(dataset, "valid")) == dataset.rows["valid"]
    assert all(60 <= size < 150 for size in sizes) and len(sizes) == 2


@pytest.mark.parametrize(
    "data", [LABELLED, ROLES, PREPARED], ids=["labelled", "positives", "prepared"]
)
def test_a_tiny_log_with_no_test_rows_gets_scores(tmp_path, data):
    log = logs.prepared(random_log(events=25))
    dataset = dataset_of(
        tmp_path, log, data | TABLES, features=FEATURES, split={"valid": 10, "test": 0}
    )
    for scores in baselines.baselines(dataset, "valid").values():
        assert len(scores) == dataset.rows["valid"]
        assert ((scores >= 0) & (scores <= 1)).all()
