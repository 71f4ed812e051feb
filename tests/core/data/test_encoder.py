"""Vocabularies, scalers and tables, as they show in stored rows and events."""

import numpy as np
import pyarrow as pa
import pytest

from recsys_core.data.codecs import MAX_VALUES, Scaler
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, TABLES, dataset_of, random_log, stored
from tests.reference import rows as reference

SPLITS = "train", "valid", "test"
SLOTS = "code", "feature_0", "feature_4", "feature_5", "feature_7"
UNKNOWN = 1


def joined(log):
    items = {row["item"]: row for row in logs.item_table()}
    users = {row["user"]: row for row in logs.user_table()}
    blank = dict.fromkeys(["category", "tags", "shape", "city", "age"])
    return [blank | items.get(e["item"], {}) | users.get(e["user"], {}) | e for e in log]


def tags(event):
    return (event["tags"] or "").replace("|", " ").split()


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    """Every stored row beside its raw values, and the raw training events."""
    log = [e | {"time": logs.START + n} for n, e in enumerate(random_log(items=150))]
    log[-1] |= {"device": "watch", "shelf": "attic", "price": 1e30}
    dataset = dataset_of(tmp_path_factory.mktemp("log"), log, LABELLED | TABLES, features=FEATURES)
    raw = {event["time"]: event for event in joined(log)}
    rows = [row for name in SPLITS for row in stored(dataset, name)]
    return [(row, raw[row["time"]]) for row in rows], list(raw.values())[:240]


@pytest.mark.parametrize(
    ("slot", "name"),
    list(zip(SLOTS, ["item", "category", "shelf", "city", "device"], strict=True)),
)
def test_ids_get_codes_by_their_training_counts(encoded, slot, name):
    pairs, training = encoded
    codes = reference.codes(event[name] for event in training)
    assert [row[slot] for row, _ in pairs] == [codes.get(raw[name], UNKNOWN) for _, raw in pairs]
    assert UNKNOWN in [row[slot] for row, _ in pairs]


def test_several_ids_are_padded(encoded):
    pairs, training = encoded
    codes = reference.codes(tag for event in training for tag in tags(event))
    for row, raw in pairs:
        assert row["feature_1"] == [*(codes[tag] for tag in tags(raw)), 0, 0, 0, 0][:4]


@pytest.mark.parametrize(
    ("slot", "name", "place"),
    [("feature_2", "shape", 0), ("feature_2", "shape", 1), ("feature_3", "price", 0)],
)
def test_numbers_become_their_training_rank_and_a_missing_flag(encoded, slot, name, place):
    def number(event):
        return None if event[name] is None else float(str(event[name]).split()[place])

    pairs, training = encoded
    known = [number(event) for event in training if number(event) is not None]
    for row, raw in pairs:
        if (value := number(raw)) is None:
            assert (row[slot][place], row[slot][-1]) == (0, 1)
        else:
            rank = np.mean([(other < value) + (other == value) / 2 for other in known])
            assert row[slot][place] == pytest.approx((rank - 0.5) * 12**0.5, abs=0.08)
            assert row[slot][-1] == 0


def test_an_event_in_a_history_is_encoded_as_it_was_as_a_row(encoded):
    rows = {row["time"]: row for row, _ in encoded[0]}
    of_items = ["code", "label", "outcome", "value", *(f"feature_{n}" for n in range(5))]
    for event in (event for row in rows.values() for event in row["histories"][0]):
        assert [event[name] for name in of_items] == [rows[event["time"]][n] for n in of_items]


def test_prepared_features_follow_their_items(tmp_path):
    log = [event | {"shelf": f"of-{event['item']}"} for event in random_log()]
    features = {"shelf": {"kind": "sparse", "history": "past_shelves"}, "category": "sparse"}
    data = logs.PREPARED | TABLES
    dataset = dataset_of(tmp_path, logs.prepared(log), data, features={"item": features})
    rows = stored(dataset, "train")
    events = rows + [event for row in rows for event in row["histories"][0]]
    codes = {(e["item"], e["code"], e["feature_0"], e["feature_1"]) for e in events}
    assert len(codes) == len({e["item"] for e in events}) == len({e["feature_0"] for e in events})


def test_rare_ids_are_unknown(tmp_path):
    log = random_log()
    dataset = dataset_of(tmp_path, log, split={"by": "rows"}, vocabularies={"min_count": 6})
    codes = reference.codes((event["item"] for event in log[:240]), min_count=6)
    assert 0 < len(codes) < 30
    for row in stored(dataset, "train"):
        assert row["code"] == codes.get(row["item"], UNKNOWN)


def test_ids_beyond_the_cap_share_a_few_rows(tmp_path):
    log = random_log()
    dataset = dataset_of(tmp_path, log, split={"by": "rows"}, vocabularies={"max_size": 16})
    codes = reference.codes(event["item"] for event in log[:240])
    found = {(row["item"], row["code"]) for row in stored(dataset, "train")}
    assert len(found) == len(codes)
    assert all(code == codes[item] for item, code in found if codes[item] < 18)
    assert {code for item, code in found if codes[item] >= 18} == {18, 19}
    assert len(dataset.encoder.items) == 20


def test_a_cell_keeps_a_bounded_number_of_ids(tmp_path):
    log = [event | {"shelf": "|".join(map(str, range(n)))} for n, event in enumerate(random_log())]
    dataset = dataset_of(tmp_path, log, features={"context": {"shelf": "multi"}})
    assert {len(row["feature_0"]) for row in stored(dataset, "test")} == {MAX_VALUES}


@pytest.mark.parametrize(
    ("kind", "blank"), [("sparse", UNKNOWN), ("multi", [0]), ("dense", [0, 1])]
)
def test_a_feature_that_is_blank_throughout_training_is_harmless(tmp_path, kind, blank):
    log = [event | {"late": 7 if n >= 290 else None} for n, event in enumerate(random_log())]
    dataset = dataset_of(tmp_path, log, split={"by": "rows"}, features={"item": {"late": kind}})
    assert all(row["feature_0"] == blank for row in stored(dataset, "train"))
    assert np.isfinite([row["feature_0"] for row in stored(dataset, "test")]).all()


def test_no_unit_or_outlier_disturbs_a_scaler():
    def ranks(numbers):
        column = pa.array([[number] for number in numbers], pa.list_(pa.float32()))
        return Scaler.fit(column, 1).encode(column)[:, 0]

    plain = ranks(range(1001))
    assert (plain.mean(), plain.var()) == pytest.approx((0, 1), abs=0.03)
    assert ranks([*range(0, 10**6, 1000), 3e38]) == pytest.approx(plain, abs=0.04)
