from collections import Counter

import pytest

from recsys_core.data import splitting
from tests.core.data import logs
from tests.core.data.logs import START, dataset_of, facts, random_log, stored
from tests.reference import rows as reference

SIZES = [({}, 30, 30), ({"valid": 0.2, "test": 45}, 60, 45), ({"valid": 50, "test": 0}, 50, 0)]


def splits(dataset):
    found = {name: facts(stored(dataset, name)) for name in ("train", "valid", "test")}
    assert dataset.rows == {name: len(rows) for name, rows in found.items()}
    return found


@pytest.mark.parametrize(("sizes", "valid", "test"), SIZES)
@pytest.mark.parametrize("by", ["time", "rows"])
def test_sizes_are_shares_or_counts(tmp_path, by, sizes, valid, test):
    log = random_log(moments=60)
    expected = getattr(reference, f"split_by_{by}")(log, valid, test)
    found = splits(dataset_of(tmp_path, log, split={"by": by} | sizes))
    assert found == {name: facts(rows) for name, rows in expected.items()}


def test_sizes_are_durations(tmp_path):
    log = [event | {"time": START + 3600 * n} for n, event in enumerate(random_log())]
    found = splits(dataset_of(tmp_path, log, split={"valid": "2d", "test": "1d"}))
    assert found == {name: facts(r) for name, r in reference.split_by_rows(log, 48, 24).items()}


def test_the_default_is_capped(tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "_DEFAULT_CAP", 20)
    log = [event | {"time": logs.START + n} for n, event in enumerate(random_log())]
    assert logs.dataset_of(tmp_path, log).rows == {"train": 260, "valid": 20, "test": 20}


@pytest.mark.parametrize("sizes", [{}, {"test": 0}])
def test_last_holds_out_each_users_newest_events(tmp_path, sizes):
    log = random_log(users=120, moments=30)
    found = splits(dataset_of(tmp_path, log, split={"by": "last"} | sizes))
    assert sorted(row for rows in found.values() for row in rows) == facts(log)
    for user in {event["user"] for event in log}:
        times = sorted(event["time"] for event in log if event["user"] == user)
        expected = {"test": [] if sizes else [times.pop()], "valid": times[-1:]}
        for name, wanted in (expected | {"train": times[:-1]}).items():
            assert sorted(time for who, _, time in found[name] if who == user) == wanted


def test_a_user_stays_whole_and_in_one_split_as_the_log_grows(tmp_path):
    def places(log, folder):
        found = splits(dataset_of(folder, log, split={"by": "user", "valid": 0.2, "test": 0.3}))
        return {(user, name) for name, rows in found.items() for user, _, _ in rows}

    log = random_log(events=2000, users=1500)
    before, after = places(log[:1000], tmp_path / "a"), places(log, tmp_path / "b")
    shares = {name: n / len(after) for name, n in Counter(name for _, name in after).items()}
    assert before <= after
    assert len(after) == len({event["user"] for event in log})
    assert shares == pytest.approx({"train": 0.5, "valid": 0.2, "test": 0.3}, abs=0.05)


@pytest.mark.parametrize("by", ["time", "rows"])
def test_a_window_is_the_same_as_a_log_that_starts_later(tmp_path, by):
    log = random_log()
    recent = [event for event in log if event["time"] >= max(e["time"] for e in log) - 7200]
    windowed = dataset_of(tmp_path / "a", log, logs.LABELLED | {"window": "2h"}, split={"by": by})
    cut = dataset_of(tmp_path / "b", recent, split={"by": by})
    assert logs.everything(windowed) == logs.everything(cut)
    assert windowed.overview.events == len(recent)
    assert sum(windowed.overview.dropped.values()) == len(log) - len(recent)
