import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from recsys_core.data import arranging
from recsys_core.report import drift, slices
from recsys_core.report.rows import Contender, Rows
from tests.core.data.logs import SECOND, dataset_of, label, random_log


def test_new_and_repeated_are_what_a_walk_through_the_log_finds(tmp_path, monkeypatch):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 700)
    log = random_log(events=2000, users=600, items=700)
    log += [event | {"time": event["time"] + 3000} for event in log[:600]]
    dataset = dataset_of(tmp_path, log, split={"test": 0.3})
    held_out = dataset.held_out_rows("test")
    labels, scores = held_out["label"].to_numpy(), np.random.default_rng(0).random(len(held_out))
    rows = Rows(labels, held_out["user_key"].to_numpy(), [Contender("din", "best", scores)])
    found = {piece.name: piece for piece in slices.by_novelty(rows, dataset, "test")}

    training = [e for e in log if e["time"] * SECOND <= dataset.overview.splits["train"].last_time]

    def met(row, event):
        same = (row["user"], row["item"]) == (event["user"], event["item"])
        return same and event["time"] * SECOND < row["time"]

    rules = {
        "new users": lambda row: all(row["user"] != event["user"] for event in training),
        "known items": lambda row: any(row["item"] == event["item"] for event in training),
        "repeated items": lambda row: any(met(row, event) for event in log),
    }
    for name, rule in rules.items():
        mask = np.array([rule(row) for row in held_out.to_pylist()])
        assert found[name].rows == mask.sum()
        assert found[name].aucs == [pytest.approx(roc_auc_score(labels[mask], scores[mask]))]
    assert sum(piece.rows for piece in found.values()) == 3 * len(rows)

    timeline = drift.timeline(dataset)
    times = [event["time"] * SECOND for event in log]
    assert timeline.positives.sum() == sum(map(label, log))
    np.testing.assert_array_equal(timeline.events, np.histogram(times, timeline.edges)[0])


def test_every_history_length_is_in_one_slice_and_a_thin_slice_has_no_auc():
    lengths = np.repeat([0, 4, 5, 50], [40, 40, 6, 40])
    labels = np.arange(len(lengths)) % 2
    rows = Rows(labels, None, [Contender("din", "best", np.where(lengths, labels, 0.5))])
    found = slices.by_history_length(rows, lengths)
    assert [(s.name, s.rows) for s in found] == [("0", 40), ("1-4", 40), ("5-9", 6), ("50", 40)]
    np.testing.assert_array_equal([s.aucs[0] for s in found], [0.5, 1, np.nan, 1])
