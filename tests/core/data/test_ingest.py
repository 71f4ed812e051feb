import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_core.data import arranging, fitting, ingest, pieces, storage, writing
from recsys_core.data.dataset import Dataset
from recsys_core.errors import BadInput
from tests.core.data import logs
from tests.core.data.logs import (
    FEATURES,
    LABELLED,
    PREPARED,
    ROLES,
    START,
    TABLES,
    dataset_of,
    everything,
    random_log,
    stored,
)

KINDS = {
    "labelled": LABELLED,
    "positives": ROLES,
    "prepared": PREPARED | {"time": "time"},
    "prepared positives": ROLES | {"history": "past"},
}


@pytest.mark.parametrize("by", ["time", "last", "user"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_order_of_rows_and_files_changes_nothing(tmp_path, kind, by):
    log = logs.prepared(random_log(users=30, moments=20))
    sections = {"features": FEATURES, "split": {"by": by}, "history": {"max_length": 5}}
    first = dataset_of(tmp_path / "a", log, KINDS[kind] | TABLES, **sections)
    random.Random(0).shuffle(log)
    for file in range(3):
        logs.write_csv(tmp_path / "b" / "log" / f"{file}.csv", log[file::3])
    second = dataset_of(tmp_path / "b", None, KINDS[kind] | TABLES | {"path": "log"}, **sections)

    assert first.overview == second.overview
    for path in first.path.rglob("*.parquet"):
        assert pq.read_table(path) == pq.read_table(second.path / path.relative_to(first.path))


@pytest.mark.parametrize("by", ["time", "last", "user", "rows"])
@pytest.mark.parametrize("kind", KINDS)
def test_many_parts_hold_what_one_does(tmp_path, monkeypatch, kind, by):
    def held(dataset):
        found = everything(dataset)  # each part draws its own training negatives
        if dataset.sampled:
            found["train"] = sorted(
                repr(row | {"index": None}) for row in stored(dataset, "train") if row["label"]
            )
        return found

    log = logs.prepared(random_log(events=200, users=15))
    split = {"by": by, "valid": 0.2, "test": 0.2}
    sections = {"features": FEATURES, "split": split, "history": {"max_length": 5}}
    one = dataset_of(tmp_path / "a", log, KINDS[kind] | TABLES, **sections)
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 20)
    monkeypatch.setattr(storage, "_PADDED_EVENTS_PER_GROUP", 16)
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 50)
    monkeypatch.setattr(fitting, "_PENDING_BYTES", 0)
    for file in range(4):
        logs.write_csv(tmp_path / "b" / "log" / f"{file}.csv", log[50 * file : 50 * file + 50])
    many = dataset_of(tmp_path / "b", None, KINDS[kind] | TABLES | {"path": "log"}, **sections)

    assert min(map(len, many.parts("events"))) == 0, "one part should be empty"
    assert held(many) == held(one)
    assert (many.rows, many.overview.splits) == (one.rows, one.overview.splits)
    assert many.overview.history_mean == pytest.approx(one.overview.history_mean)


def test_ids_are_text_and_none_is_padding(tmp_path):
    ids = [str(2**53), str(2**53 + 1), "007", "7", "0", "1"]
    log = [e | {"item": ids[n % 6], "user": ids[n % 4]} for n, e in enumerate(random_log())]
    dataset = dataset_of(tmp_path, [*log, log[0] | {"item": None}])
    codes = {row["item"]: row["code"] for row in stored(dataset, "train")}
    assert (sorted(codes), sorted(codes.values())) == (sorted(ids), [2, 3, 4, 5, 6, 7])
    assert dataset.overview.users == 4


def test_integer_ids_beside_a_null_do_not_pass_through_floats(tmp_path):
    log = [e | {"item": [2**53, 2**53 + 1, None][n % 3]} for n, e in enumerate(random_log())]
    pq.write_table(pa.Table.from_pylist(log), tmp_path / "log.parquet")
    dataset = dataset_of(tmp_path, None, LABELLED | {"path": "log.parquet"})
    assert set(dataset.encoder.items.table["id"].to_pylist()) == {str(2**53), str(2**53 + 1)}


def test_segments_are_stored_oldest_first_and_padded_with_zeros(tmp_path):
    dataset = dataset_of(tmp_path, random_log(), history={"max_length": 20})
    for segment in pq.read_table(dataset.path / "train").to_pylist():
        items, length = segment["history_0.item"], segment["history_0.length"]
        assert all(items[:length]) and items[length:] == [0] * (20 - length)
        assert segment["history_0.time"][:length] == sorted(segment["history_0.time"][:length])


def test_a_dataset_is_reused_while_nothing_that_matters_changes(tmp_path, monkeypatch):
    first = dataset_of(tmp_path, random_log())
    monkeypatch.setattr(ingest, "_build", None)
    moved = logs.recipe_for(tmp_path / "moved", random_log(), training={"seed": 3}, models=["din"])
    assert ingest.ingest(moved, tmp_path / "work").path == first.path


@pytest.mark.parametrize("file", ["log.csv", "items.csv", "users.csv"])
def test_one_changed_byte_rebuilds(tmp_path, file):
    recipe = logs.recipe_for(tmp_path, random_log(), LABELLED | TABLES, features=FEATURES)
    before = ingest.ingest(recipe, tmp_path / "work")
    path = tmp_path / file
    path.write_bytes(b"9".join(path.read_bytes().rsplit(b"2", 1)))
    after = ingest.ingest(recipe, tmp_path / "work")
    assert after.path != before.path and after.data_digest != before.data_digest


def test_every_setting_that_matters_has_its_own_dataset(tmp_path, monkeypatch):
    def key(data=ROLES, **sections):
        return ingest.dataset_key(logs.recipe_for(tmp_path, random_log(), data, **sections))

    changes = {
        "history": {"max_length": 9, "events": "positive", "delay": "1m", "group_size": 2},
        "split": {"by": "last", "valid": 0.2, "test": 0.2},
        "negatives": {"per_positive": 2, "sampling": "uniform"},
        "vocabularies": {"min_count": 2, "max_size": 5},
        "features": {"item": {"shelf": "sparse"}, "context": {"shelf": "sparse"}},
    }
    keys = [key(**{name: {k: v}}) for name, some in changes.items() for k, v in some.items()]
    keys += [key(), key(LABELLED), key(ROLES | {"window": "1h"}), key(ROLES | {"item": "shelf"})]
    for version in "FORMAT", "PARSED_FORMAT":
        monkeypatch.setattr(ingest, version, 99)
        keys.append(key())
    assert len(set(keys)) == len(keys)


def test_another_format_is_refused(tmp_path):
    manifest = dataset_of(tmp_path, random_log()).path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(BadInput, match="format 99"):
        Dataset.open(manifest.parent)


def leftovers(folder):
    return [path.name for path in (folder / "work/datasets").glob("*") if path.name != ".lock"]


def test_a_failure_midway_leaves_nothing_and_the_next_try_works(tmp_path, monkeypatch):
    def full_disk(segments, path):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(writing, "write_segments", full_disk)
        dataset_of(tmp_path, random_log())
    assert not leftovers(tmp_path)
    assert dataset_of(tmp_path, random_log()).overview.events == 300


def changed(**cells):
    return [event | cells for event in random_log()]


TYPO = {"sequences": {"buys": {"column": "action", "values": ["bye"]}}}


@pytest.mark.parametrize(
    ("log", "data", "sections", "message"),
    [
        (changed(rating=5), LABELLED, {}, r"data.label .*at_least.* all .* positive"),
        (changed(rating=1), LABELLED, {}, r"data.label .*rating.* all .* negative"),
        (changed(time=START), LABELLED, {}, "no train events"),
        (changed(item="i1"), ROLES, {}, "No negative can be sampled"),
        (changed(user="u1"), LABELLED, {"split": {"by": "user"}}, "by user leaves no"),
        (random_log(), LABELLED, {"split": {"valid": 0.5, "test": 0.5}}, "no train events"),
        (random_log(), LABELLED, {"split": {"test": "52w"}}, "no train events"),
        (random_log(), LABELLED, {"split": {"by": "rows", "test": 10**30}}, "no train events"),
        (random_log(), LABELLED | {"window": "0s"}, {}, "leaves no"),
        (random_log(), LABELLED, {"features": {"context": {"time": "dense"}}}, "is the time"),
        (random_log(), LABELLED, {"history": TYPO}, "history.sequences.buys.*bye"),
    ],
)
def test_a_log_that_cannot_teach_is_refused_whole(tmp_path, log, data, sections, message):
    with pytest.raises(BadInput, match=message):
        dataset_of(tmp_path, log, data, **sections)
    assert not leftovers(tmp_path)


@pytest.mark.parametrize("seed", range(48))
def test_a_tiny_log_is_refused_or_has_both_labels_in_every_split(tmp_path, seed):
    chance = random.Random(seed)
    sizes = [chance.choice(some) for some in ([1, 2, 5, 12, 25], [1, 3, 8], [1, 2, 9], [2, 30])]
    data, split = list(KINDS.values())[seed % 4], {"valid": 0.3, "test": 0.3}
    split["by"] = ["time", "last", "user", "rows"][seed // 4 % 4]
    log = logs.prepared(random_log(seed, *sizes))
    try:
        dataset = dataset_of(tmp_path, log, data | TABLES, split=split, features=FEATURES)
    except BadInput:
        assert not leftovers(tmp_path)
        return
    for name in "train", "valid", "test":
        assert {row["label"] for row in stored(dataset, name)} == {0, 1}
