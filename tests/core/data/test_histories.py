"""Every stored history against a per-row reference."""

import random

import pytest

from tests.core.data import logs
from tests.core.data.logs import LABELLED, PREPARED, ROLES, START, dataset_of, random_log, stored
from tests.reference import rows as reference

SPLITS = "train", "valid", "test"


def shown(events):
    return [(event["time"], event["item"], event["label"]) for event in events]


def random_settings(seed):
    chance = random.Random(seed)
    history = {
        "max_length": chance.choice([1, 2, 4, 7, 16, 50]),
        "delay": f"{chance.choice([0, 0, 60, 601])}s",
        "events": chance.choice(["all", "all", "positive"]),
        "group_size": chance.choice([1, 3, 8, 64]),
    }
    return history | ({"sequences": logs.SEQUENCES} if seed % 3 == 0 else {})


def belonging(history, rule):
    def belongs(event):
        counts = history["events"] == "all" or event["label"]
        return counts and (not rule or event["action"] in rule["values"])

    return belongs


@pytest.mark.parametrize("seed", range(24))
def test_histories_match_the_reference(tmp_path, seed):
    history, by = random_settings(seed), ["time", "last", "user", "rows"][seed % 4]
    data = ROLES if seed % 5 == 0 else LABELLED
    log = random_log(seed, users=20)
    log = [event | {"label": logs.label(event) if "label" in data else 1} for event in log]
    if by == "rows":
        log.sort(key=lambda event: event["time"])
    split = {"by": by, "valid": 0.25, "test": 0.25}
    dataset = dataset_of(tmp_path, log, data, history=history, split=split)

    rules, delay = list(history.get("sequences", {"": {}}).values()), int(history["delay"][:-1])
    for name in SPLITS:
        exact = name != "train" or history["group_size"] == 1
        for row in stored(dataset, name):
            for found, rule in zip(row["histories"], rules, strict=True):
                allowed = reference.earlier(log, row, delay, belonging(history, rule))
                full = min(len(allowed), rule.get("max_length", history["max_length"]))
                assert reference.is_newest(shown(found), shown(allowed))
                assert (full if exact else 0.75 * full) <= len(found) <= full


@pytest.mark.parametrize("max_length", [1, 5, 50])
@pytest.mark.parametrize("user", ["user", None])
def test_prepared_samples_keep_the_newest_of_their_own_histories(tmp_path, max_length, user):
    samples = logs.prepared(random_log())
    data = PREPARED | {"user": user, "history": ["past", "bought"]}
    dataset = dataset_of(tmp_path, samples, data, history={"max_length": max_length})

    for name, expected in reference.split_by_rows(samples, 30, 30).items():
        found = [
            (row["item"], row["label"], *([e["item"] for e in past] for past in row["histories"]))
            for row in stored(dataset, name)
        ]
        assert sorted(found) == sorted(
            (
                sample["item"],
                logs.label(sample),
                *(sample[n].replace("|", " ").split()[-max_length:] for n in data["history"]),
            )
            for sample in expected
        )


def test_training_rows_never_see_a_held_out_event(tmp_path):
    log = random_log()
    dataset = dataset_of(tmp_path, log, split={"by": "rows"}, history={"group_size": 1})
    training = [event | {"label": logs.label(event)} for event in log[:240]]
    for row in stored(dataset, "train"):
        allowed = shown(reference.earlier(training, row))
        assert reference.is_newest(shown(row["histories"][0]), allowed)


@pytest.mark.parametrize("group_size", [1, 8])
def test_appending_later_events_changes_no_earlier_history(tmp_path, group_size):
    def histories(log, folder):
        dataset = dataset_of(folder, log, history={"max_length": 8, "group_size": group_size})
        return {
            (row["user"], row["time"]): shown(row["histories"][0])
            for name in (SPLITS if group_size == 1 else ["train"])
            for row in stored(dataset, name)
        }

    log = random_log(moments=40)
    later = [event | {"time": event["time"] + 86_400} for event in random_log(seed=1)]
    assert histories(log, tmp_path / "a").items() <= histories(log + later, tmp_path / "b").items()


def test_a_basket_is_not_in_its_own_history_and_has_no_telling_order(tmp_path):
    basket = [f"i{n:02}" for n in range(30)]
    log = [
        {"user": f"u{user}", "item": item, "time": START + 60 * (user + 100 * visit)}
        | {"rating": 1 + n % 5}
        for user in range(6)
        for visit in range(2)
        for n, item in enumerate(basket)
    ]
    dataset = dataset_of(tmp_path, log)
    rows = [row for name in SPLITS for row in stored(dataset, name)]
    orders = {tuple(event["item"] for event in row["histories"][0]) for row in rows}

    assert all(row["length"] == [30 * (row["time"] >= START + 6000)] for row in rows)
    assert len(orders - {(), tuple(basket), tuple(reversed(basket))}) == 6


def test_events_a_millisecond_apart_keep_their_order(tmp_path):
    log = [
        {"user": "u", "item": f"i{n}", "time": 1_700_000_000_000 + n, "rating": 1 + 4 * (n % 2)}
        for n in random.Random(0).sample(range(40), 40)
    ]
    dataset = dataset_of(tmp_path, log)
    for row in (row for name in SPLITS for row in stored(dataset, name)):
        past = [event["item"] for event in row["histories"][0]]
        assert past == [f"i{n}" for n in range(int(row["item"][1:]))]


@pytest.mark.parametrize(("positives", "events"), [(1, "positive"), (2, "all"), (5, "all")])
def test_rare_positives_alone_make_the_history(tmp_path, positives, events):
    log = [
        {"user": f"u{n % 3}", "item": f"i{n % 7}", "time": START + n}
        | {"rating": 5 if n % 10 < positives else 1}
        for n in range(200)
    ]
    dataset = dataset_of(tmp_path, log)
    labels = {event["label"] for row in stored(dataset, "test") for event in row["histories"][0]}
    assert dataset.overview.history_events == events
    assert labels == ({1} if events == "positive" else {0, 1})


def test_rare_positives_do_not_empty_a_sequence_of_other_events(tmp_path):
    log = [e | {"action": "view" if n % 8 else "buy"} for n, e in enumerate(random_log())]
    data = ROLES | {"label": {"column": "action", "values": ["buy"]}}
    dataset = dataset_of(tmp_path, log, data, history={"sequences": logs.SEQUENCES})
    assert any(row["histories"][0] for row in stored(dataset, "test"))


def test_a_delay_longer_than_any_log_empties_every_history(tmp_path):
    dataset = dataset_of(tmp_path, random_log(), history={"delay": "999999999w"})
    assert dataset.overview.history_empty == 1


def test_neighbours_share_segments_of_at_most_group_size(tmp_path):
    dataset = dataset_of(tmp_path, random_log(users=3), history={"group_size": 4})
    (segments,) = dataset.training(0, 0)
    assert segments.rows.lengths.max() == 4
    assert len(segments) < segments.samples / 3
