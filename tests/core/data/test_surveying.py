import numpy as np
import pytest

from recsys_core.data.surveying import survey
from tests.core.data import logs
from tests.core.data.logs import PREPARED, ROLES, SECOND, random_log, recipe_for
from tests.reference import rows as reference


def test_every_figure_matches_a_count(tmp_path):
    log = random_log(users=80, items=150)
    overview = survey(
        recipe_for(tmp_path, [*log, log[0] | {"user": ""}], history={"max_length": 4})
    )
    lengths = np.minimum([len(reference.earlier(log, row)) for row in log], 4)
    splits = reference.split_by_time(log, 30, 30)

    assert (overview.events, overview.dropped) == (300, {"no user": 1})
    assert [overview.users, overview.items] == [len({e[n] for e in log}) for n in ("user", "item")]
    assert overview.label_rate == np.mean([*map(logs.label, log)])
    assert (overview.history_mean, overview.history_empty, overview.history_full) == pytest.approx(
        (lengths.mean(), (lengths == 0).mean(), (lengths == 4).mean())
    )
    assert overview.staleness == (splits["test"][-1]["time"] - splits["train"][-1]["time"]) * SECOND
    for name, rows in splits.items():
        known = {event[role] for event in splits["train"] for role in ("user", "item")}
        assert overview.splits[name].model_dump() == {
            "events": len(rows),
            "positives": sum(map(logs.label, rows)),
            "first_time": rows[0]["time"] * SECOND,
            "last_time": rows[-1]["time"] * SECOND,
            "new_users": np.mean([row["user"] not in known for row in rows]),
            "new_items": np.mean([row["item"] not in known for row in rows]),
        }


@pytest.mark.parametrize("data", [ROLES, ROLES | {"history": "past"}], ids=["log", "prepared"])
def test_a_repeat_is_an_item_from_the_users_past(tmp_path, data):
    log = random_log(moments=30)
    training = reference.split_by_time(log, 30, 30)["train"]
    again = [row["item"] in [e["item"] for e in reference.earlier(log, row)] for row in training]
    assert survey(recipe_for(tmp_path, logs.prepared(log), data)).repeat_share == np.mean(again)


def test_it_says_what_ingestion_would_and_reads_without_users_or_times(tmp_path):
    samples, data = logs.prepared(random_log()), PREPARED | {"user": None}
    overview = survey(recipe_for(tmp_path, samples, data, split={"test": 0}))
    assert overview == logs.dataset_of(tmp_path, samples, data, split={"test": 0}).overview
    lines = dict(overview.lines())
    assert (lines["Time"], lines["  test"], overview.staleness) == (
        "no time column",
        "0 events",
        None,
    )
