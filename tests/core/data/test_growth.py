"""Logs that grow by the day, and users who outgrow a part."""

import pytest

from recsys_core.data import arranging, log
from recsys_core.data.ingest import ingest
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, ROLES, START, TABLES, random_log, stored
from tests.core.data.reading import files_of
from tests.reference import rows as reference

DAY = 86_400


@pytest.mark.parametrize("data", [LABELLED, ROLES, LABELLED | {"window": "2d"}])
def test_a_new_day_alone_is_parsed_and_gives_what_a_rebuild_does(tmp_path, monkeypatch, data):
    def add(day):
        events = [event | {"time": event["time"] + day * DAY} for event in random_log(day, 100)]
        logs.write_csv(tmp_path / "log" / f"{day}.csv", events)

    def noting(file, source, schema, target):
        parsed.append(file.name)
        write(file, source, schema, target)

    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 150)
    for day in range(3):
        add(day)
    recipe = logs.recipe_for(tmp_path, None, data | TABLES | {"path": "log"}, features=FEATURES)
    before = ingest(recipe, tmp_path / "nightly")
    add(3)
    parsed, write = [], log._write
    monkeypatch.setattr(log, "_write", noting)
    after = ingest(recipe, tmp_path / "nightly")

    assert parsed == [str(tmp_path / "log" / "3.csv")]
    assert files_of(after) == files_of(ingest(recipe, tmp_path / "afresh"))
    assert (after.overview.first_time > before.overview.first_time) == ("window" in data)


def test_a_user_larger_than_a_part_keeps_every_event_and_exact_histories(tmp_path, monkeypatch):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 50)
    busy = [e | {"user": "busy", "time": START + 20 * n} for n, e in enumerate(random_log(1, 600))]
    events = [*random_log(events=100), *busy]
    dataset = logs.dataset_of(tmp_path, events, history={"max_length": 5, "group_size": 1})
    rows = [row for split in dataset.rows for row in stored(dataset, split)]

    assert logs.facts(rows) == logs.facts(events)
    for row in (row for row in rows if row["user"] == "busy"):
        expected = [event["time"] for event in reference.earlier(busy, row)[-5:]]
        assert [event["time"] for event in row["histories"][0]] == expected
