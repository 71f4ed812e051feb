import pyarrow.parquet as pq
import pytest

from recsys_core.data import arranging, export
from tests.core.data import logs
from tests.core.data.logs import LABELLED, PREPARED, ROLES, TABLES, dataset_of, random_log
from tests.reference import rows as reference

COLUMNS = ["user", "item", "category", "hist_item", "hist_category", "hist_len", "label"]


def exported(dataset, folder):
    export.export(dataset, folder / "flat")
    tables = {name: pq.read_table(folder / "flat" / f"{name}.parquet") for name in dataset.rows}
    assert all(table.column_names == COLUMNS for table in tables.values())
    assert {name: len(table) for name, table in tables.items()} == dataset.rows
    return {name: table.to_pylist() for name, table in tables.items()}


@pytest.mark.parametrize("per_part", [1000, 40])
@pytest.mark.parametrize("data", [LABELLED, ROLES], ids=["labelled", "positives"])
def test_each_sample_is_a_row_with_its_exact_window(tmp_path, monkeypatch, data, per_part):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", per_part)
    monkeypatch.setattr(export, "_PADDED_EVENTS_PER_GROUP", 500)
    log = [event | {"time": logs.START + n} for n, event in enumerate(random_log())]
    features = {"item": {"price": "dense", "tags": "multi", "shelf": "sparse"}}
    dataset = dataset_of(tmp_path, log, data | TABLES, features=features, history={"max_length": 9})
    found = exported(dataset, tmp_path)

    tags = {row["item"]: row["tags"].replace("|", " ").split() for row in logs.item_table()}
    users, items = (reference.codes(e[name] for e in log[:240]) for name in ("user", "item"))
    categories = reference.codes(tag for e in log[:240] for tag in tags.get(e["item"], []))

    def ids(event):
        first = next(iter(tags.get(event["item"], [])), None)
        return items.get(event["item"], 1), categories.get(first, 1)

    def flat(row):
        past = [ids(event) for event in reference.earlier(log, row)[-9:]]
        padded = map(list, zip(*past, *[(0, 0)] * (9 - len(past)), strict=True))
        label = logs.label(row) if "label" in data else 1
        return users.get(row["user"], 1), *ids(row), *padded, len(past), label

    for name, rows in reference.split_by_time(log, 30, 30).items():
        logged = [tuple(row.values()) for row in found[name] if "label" in data or row["label"]]
        assert sorted(logged) == sorted(map(flat, rows))


def test_held_out_rows_are_those_that_our_models_are_judged_on(tmp_path):
    dataset = dataset_of(tmp_path, random_log(), ROLES)
    ours = sorted(logs.stored(dataset, "test"), key=lambda row: row["index"])
    theirs = exported(dataset, tmp_path)["test"]
    assert [(r["item"], r["label"]) for r in theirs] == [(r["code"], r["label"]) for r in ours]


def test_columns_with_no_source_are_constant_and_test_may_be_empty(tmp_path):
    samples = logs.prepared(random_log())
    dataset = dataset_of(tmp_path, samples, PREPARED | {"user": None}, split={"test": 0})
    found = exported(dataset, tmp_path)
    assert not found["test"]
    assert len({(row["user"], row["category"]) for row in found["train"] + found["valid"]}) == 1
    for row in found["train"]:
        real = [place < row["hist_len"] for place in range(50)]
        assert [*map(bool, row["hist_item"])] == [*map(bool, row["hist_category"])] == real
