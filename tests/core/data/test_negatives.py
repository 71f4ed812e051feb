import random
from collections import Counter

import pytest

from recsys_core.data import negatives
from tests.core.data import logs
from tests.core.data.logs import ROLES, START, dataset_of, facts, random_log, stored

SPLITS = "train", "valid", "test"


def sampled(dataset, splits=SPLITS, epoch=0):
    return [row for name in splits for row in stored(dataset, name, epoch) if not row["label"]]


def seen_before(row):
    return row["item"] in [event["item"] for event in row["histories"][0]]


@pytest.mark.parametrize("repeats", [True, False])
@pytest.mark.parametrize("sampling", ["popular", "uniform"])
@pytest.mark.parametrize("by", ["time", "last", "user", "rows"])
def test_negatives_obey_the_rules(tmp_path, by, sampling, repeats):
    log = random_log(users=30, moments=25)
    log = log if repeats else logs.without_repeats(log)
    settings = {"per_positive": 3, "sampling": sampling}
    dataset = dataset_of(tmp_path, log, ROLES, split={"by": by}, negatives=settings)
    rows = [row for name in SPLITS for row in stored(dataset, name)]
    drawn = [row for row in rows if not row["label"]]

    assert facts(row for row in rows if row["label"]) == facts(log)
    assert 2.9 * len(log) < len(drawn) <= 3 * len(log)
    assert any(map(seen_before, drawn)) == repeats
    for row in drawn:
        events = [event for event in log if event["item"] == row["item"]]
        own = [event["time"] for event in events if event["user"] == row["user"]]
        assert row["time"] not in own if repeats else all(time > row["time"] for time in own)
        assert by != "time" or min(event["time"] for event in events) <= row["time"]


def test_a_negative_is_its_positive_with_another_events_item(tmp_path):
    log = [event | {"shelf": f"of {event['item']}"} for event in random_log()]
    log = list({(event["user"], event["time"]): event for event in log}.values())
    features = {"item": {"shelf": "sparse", "category": "sparse"}, "context": {"device": "sparse"}}
    dataset = dataset_of(tmp_path, log, ROLES | logs.TABLES, features=features)
    for name in SPLITS:
        rows = stored(dataset, name)
        of_item = {(row["item"], row["code"], row["feature_0"], row["feature_1"]) for row in rows}
        of_moment = {(r["user"], r["time"], r["feature_2"], repr(r["histories"])) for r in rows}
        assert len(of_item) == len({row["item"] for row in rows})
        assert len(of_moment) == dataset.overview.splits[name].events


@pytest.mark.parametrize("repeats", [True, False])
@pytest.mark.parametrize("user", ["user", None])
def test_prepared_histories_hold_negatives_just_where_they_hold_positives(tmp_path, user, repeats):
    log = random_log(items=20) if repeats else logs.without_repeats(random_log())
    data = {"user": user, "item": "item", "history": "past"}
    dataset = dataset_of(tmp_path, logs.prepared(log), data, history={"max_length": 300})
    drawn = sampled(dataset)
    share = sum(map(seen_before, drawn)) / len(drawn)
    assert share > 0.5 if repeats else share == 0


def test_a_user_who_has_taken_everything_gets_no_negative(tmp_path):
    greedy = [{"user": "all", "item": f"i{n}", "time": START + 6000} for n in range(40)]
    log = [{name: e[name] for name in ROLES} for e in logs.without_repeats(random_log())]
    dataset = dataset_of(tmp_path, log + greedy, ROLES)
    users = Counter(row["user"] for row in sampled(dataset))
    assert users["all"] == 0 < users["u1"]
    assert dataset.rows["train"] == pytest.approx(len(stored(dataset, "train")), abs=2)


def test_training_negatives_are_fresh_each_epoch_and_repeatable(tmp_path):
    dataset = dataset_of(tmp_path, random_log(), ROLES)
    first, again, second = (facts(sampled(dataset, ["train"], epoch)) for epoch in (1, 1, 2))
    assert first == again
    assert len(set(first) & set(second)) < len(first) / 4


@pytest.mark.parametrize("sampling", ["popular", "uniform"])
def test_held_out_negatives_depend_on_no_other_setting(tmp_path, sampling):
    log, settings = random_log(), {"sampling": sampling}
    others = {"features": logs.FEATURES, "history": {"max_length": 3}, "training": {"seed": 5}}
    others |= {"vocabularies": {"min_count": 4}, "split": {"valid": 0.3}}
    plain = dataset_of(tmp_path, log, ROLES, negatives=settings)
    other = dataset_of(tmp_path, log, ROLES | logs.TABLES, negatives=settings, **others)
    assert facts(sampled(plain, ["test"])) == facts(sampled(other, ["test"]))


def visits(items):
    return [{"user": f"u{n}", "item": item, "time": START + n} for n, item in enumerate(items)]


@pytest.mark.parametrize(("sampling", "share"), [("popular", 0.33), ("uniform", 0.02)])
@pytest.mark.parametrize("most_donors", [2_000_000, 1000])
def test_draws_follow_popularity_or_not(tmp_path, monkeypatch, sampling, share, most_donors):
    monkeypatch.setattr(negatives, "_MAX_DONORS", most_donors)
    log = visits("hit" if n % 3 == 0 else f"i{n % 50}" for n in range(3000))
    dataset = dataset_of(tmp_path, log, ROLES, negatives={"sampling": sampling})
    drawn = [row["item"] for row in sampled(dataset) if int(row["user"][1:]) % 3]
    assert drawn.count("hit") / len(drawn) == pytest.approx(share, rel=0.3)


def test_under_a_time_split_popularity_is_recent(tmp_path):
    log = visits(f"week{n // 500}-{n % 20}" for n in range(4000))
    for row in sampled(dataset_of(tmp_path, log, ROLES)):
        assert 0 <= (row["time"] - START) // 500 - int(row["item"][4]) <= 2


@pytest.mark.parametrize("by", ["time", "last", "user"])
def test_among_rare_items_being_known_does_not_mean_negative(tmp_path, by):
    chance = random.Random(0)
    log = visits(f"i{chance.randrange(4000)}" for _ in range(4000))
    log = [event | {"user": f"u{chance.randrange(800)}"} for event in log]
    dataset = dataset_of(tmp_path, log, ROLES, split={"by": by, "valid": 0.2, "test": 0.2})
    for name in SPLITS:
        rows = stored(dataset, name)
        known = [[row["counters"][0] > 0 for row in rows if row["label"] == y] for y in (0, 1)]
        negative, positive = (sum(some) / len(some) for some in known)
        assert negative == pytest.approx(positive, abs=0.12)  # a counted donor makes it over 0.4
