import pytest

from tests.core.data import logs
from tests.core.data.logs import dataset_of, random_log, stored
from tests.reference import rows as reference


@pytest.mark.parametrize("by", ["time", "last", "user", "rows"])
def test_a_row_counts_other_training_periods_only(tmp_path, by):
    dataset = dataset_of(tmp_path, random_log(users=60, items=10), split={"by": by})
    training = stored(dataset, "train")
    overall = sum(row["label"] for row in training) / len(training)

    for row in training + stored(dataset, "valid") + stored(dataset, "test"):
        counted = [other for other in training if other["item"] == row["item"]]
        if "period" in row and by == "time":
            counted = [other for other in counted if other["period"] < row["period"]]
            assert all(other["time"] < row["time"] for other in counted)
        elif "period" in row:
            counted = [other for other in counted if other["period"] != row["period"]]
            assert all(other["user"] != row["user"] for other in counted)
        expected = reference.shown_and_rate([other["label"] for other in counted], overall)
        assert row["counters"][0:3:2] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("by", ["time", "rows"])
def test_held_out_labels_reach_nothing_that_training_reads(tmp_path, by):
    log = [event | {"time": logs.START + n} for n, event in enumerate(random_log())]
    flipped = log[:240] + [event | {"rating": 7 - event["rating"]} for event in log[240:]]
    one = dataset_of(tmp_path / "a", log, split={"by": by})
    other = dataset_of(tmp_path / "b", flipped, split={"by": by})
    assert stored(one, "train") == stored(other, "train")
    assert (one.counters.table == other.counters.table).all()


@pytest.mark.parametrize("by", ["time", "rows"])
def test_a_rows_own_label_changes_none_of_its_counters(tmp_path, by):
    def counters(log, folder):
        rows = stored(dataset_of(folder, log, split={"by": by}), "train")
        (row,) = (row for row in rows if row["time"] == log[200]["time"])
        return [event["counters"] for event in [row, *row["histories"][0]]]

    log = [event | {"time": logs.START + n} for n, event in enumerate(random_log())]
    # One user trades two labels, so that the overall rate stays as it is.
    pair = [log[200], log[201] | {"user": log[200]["user"]}]
    found = [
        counters([*log[:200], pair[0] | {"rating": a}, pair[1] | {"rating": b}, *log[202:]], folder)
        for a, b, folder in [(1, 5, tmp_path / "a"), (5, 1, tmp_path / "b")]
    ]
    assert found[0] == found[1]
