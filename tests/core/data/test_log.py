import os

import pyarrow.parquet as pq
import pytest

from recsys_core.data.files.locating import File
from recsys_core.data.log import data_digest
from recsys_core.errors import BadInput
from tests.core.data.reading import (
    EVENTS,
    HEADER,
    ROWS,
    START,
    delimited,
    events,
    read,
    recipe_in,
    records,
    write,
)

GENRES = {"features": {"item": {"genre": "sparse"}, "user": {"user": "sparse"}}}
ITEMS = {"path": "items.csv", "key": "id"}


@pytest.mark.parametrize("path", ["days [1]", "days [1]/*.csv", "**/2024-*"])
def test_daily_files_may_be_empty_reordered_or_wider(tmp_path, path):
    days = tmp_path / "days [1]"
    write(days / "2024-01.csv", delimited([HEADER, ROWS[0]]))
    write(days / "2024-02.csv", "")
    write(days / "2024-03.csv", delimited([HEADER[::-1], ROWS[1][::-1]], ";"))
    write(days / "2024-04.csv", delimited([[*HEADER, "device"], [*ROWS[2], "phone"]]))
    write(days / "2024-05.csv", delimited([HEADER]))
    for stray in "README.txt", ".hidden.csv", "_SUCCESS", "2024-06.csv.part":
        write(days / stray, "no data")
    log = read(tmp_path, path=path, sections={"features": {"context": {"device": "sparse"}}})
    devices = [None, None, "phone"]
    assert events(log) == [(*event, device) for event, device in zip(EVENTS, devices, strict=True)]
    assert len({pq.read_schema(file).remove_metadata() for file in log.files}) == 1
    assert (len(log.files), log.columns) == (3, (*HEADER, "device"))


def test_a_file_that_lacks_a_needed_column_is_named(tmp_path):
    write(tmp_path / "log/1.csv", delimited([row[:3] for row in (HEADER, *ROWS)]))
    write(tmp_path / "log/2.csv", delimited())
    with pytest.raises(BadInput, match=r"1\.csv: no column 'rating'"):
        read(tmp_path)


def test_a_missing_file(tmp_path):
    with pytest.raises(BadInput, match="log: there is no data file here"):
        read(tmp_path)


def test_a_later_file_tells_day_from_month(tmp_path):
    write(tmp_path / "log/1.csv", delimited([HEADER, ["1", "a", "02/01/2024 10:00", "4"]]))
    with pytest.raises(BadInput, match=r"log: column 'time': day and month.*time_format"):
        read(tmp_path)
    write(tmp_path / "log/2.csv", delimited([HEADER, ["1", "a", "15/01/2024 10:00", "4"]]))
    times = [row["time"] // 10**6 for row in records(read(tmp_path))]
    assert times == [START - 13 * 86_400, START]


def test_each_dropped_row_counts_once(tmp_path):
    bad = f",,{START},4\n1,NULL,{START},4\n1,2,,4\n1,2,0,4\n1,2,{START},\n,2,{START},4"
    log = read(tmp_path, delimited() + delimited([HEADER]) + bad)
    reasons = ["no item", "no time", "impossible time", "no label", "repeated header"]
    assert (events(log), log.dropped) == (EVENTS, {"no user": 2, **dict.fromkeys(reasons, 1)})
    assert read(tmp_path).dropped == log.dropped


def test_a_log_with_nothing_left_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"every row was dropped \(no user: 1\)"):
        read(tmp_path, delimited([HEADER, ["", *ROWS[0][1:]]]))


@pytest.mark.parametrize("time", [str(START), "2024-01-15 10:00:00", "1/15/2024 10:00"])
def test_a_last_line_cut_anywhere_is_no_event(tmp_path, time):
    line = f"1,2,4,{time}"
    whole = f"user,item,rating,time\n{line}\n{line}\n"
    for end in range(1, len(line)):
        log = read(tmp_path, whole + line[:end])
        assert (len(events(log)), log.dropped) == (2, {"cut-off last line": 1}), line[:end]
    assert len(events(read(tmp_path, whole + line))) == 3


def test_a_cut_off_json_line_is_no_event(tmp_path):
    line = f'{{"user": 1, "item": 2, "rating": 4, "time": {START}}}\n'
    assert read(tmp_path, line + line[:-4]).dropped == {"cut-off last line": 1}


def test_tables_give_features_and_a_repeated_key_its_last_row(tmp_path):
    write(tmp_path / "items.csv", "ID;Genre\n007;spy\ntea;food\n;none\n007;action\n7;number\n")
    log = read(tmp_path, delimited(), sections=GENRES, items=ITEMS)
    genres = {"item": ["007", "tea", "7"], "feature_0": ["action", "food", "number"]}
    assert log.items.to_pydict() == genres
    assert [column.origin for column in log.schema.columns] == ["items", "log"]
    assert events(log) == [(*event, event[0]) for event in EVENTS]


def test_a_table_may_lie_in_the_logs_folder(tmp_path):
    write(tmp_path / "log/users.csv", "id,age\n1,30\n")
    write(tmp_path / "log/ratings.csv", delimited())
    ages = {"features": {"user": {"age": "dense"}}}
    log = read(tmp_path, sections=ages, users={"path": "log/users.csv", "key": "id"})
    assert (events(log), log.users.to_pylist()) == (EVENTS, [{"user": "1", "feature_0": [30]}])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,genre\n7,spy\n", "data.items.key: none of the table's ids, such as '7'.*'007'"),
        ("id,genres\n007,spy\n", r"items.csv: no column 'genre' \(did you mean 'genres'"),
        ("id,genre\n", "items.csv: has no row with an id"),
    ],
)
def test_a_table_that_cannot_be_joined(tmp_path, table, message):
    write(tmp_path / "items.csv", table)
    with pytest.raises(BadInput, match=message):
        read(tmp_path, delimited(), sections=GENRES, items=ITEMS)


def test_a_feature_needs_a_source(tmp_path):
    with pytest.raises(BadInput, match=r"features\.item: the log has no column 'genre'"):
        read(tmp_path, delimited(), sections=GENRES)


def test_a_new_day_is_parsed_alone(tmp_path):
    write(tmp_path / "log/1.csv", delimited())
    (old,) = read(tmp_path).files
    os.utime(old, (0, 0))
    inode = old.stat().st_ino
    write(tmp_path / "log/2.csv", delimited([HEADER, ROWS[0]]))
    assert read(tmp_path).files[0] == old
    assert old.stat().st_ino == inode
    assert old.stat().st_mtime > 0
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_one_changed_byte_or_setting_is_noticed(tmp_path):
    first = read(tmp_path, delimited())
    stricter = read(tmp_path, label={"column": "rating", "at_least": 4.5})
    assert [row["label"] for row in records(stricter)] == [1, 0, 0]
    edited = read(tmp_path, delimited().replace("007", "008"))
    assert events(edited)[0][1] == "008"
    assert first.digest == stricter.digest != edited.digest == data_digest(recipe_in(tmp_path))


def test_the_digest_covers_the_tables(tmp_path):
    digests = set()
    for genre in "spy", "war":
        write(tmp_path / "items.csv", f"id,genre\n007,{genre}\n")
        digests.add(read(tmp_path, delimited(), items=ITEMS).digest)
        assert data_digest(recipe_in(tmp_path, items=ITEMS)) in digests
    assert len(digests) == 2


def test_a_file_that_grows_while_it_is_read_does_not_poison_the_cache(tmp_path, monkeypatch):
    digest = File.digest

    def digest_then_grow(file):
        found = digest(file)
        with (tmp_path / "log").open("a") as stream:
            stream.write(delimited(ROWS[:1]))
        return found

    with monkeypatch.context() as patch:
        patch.setattr(File, "digest", digest_then_grow)
        racing = read(tmp_path, delimited())
    assert events(read(tmp_path, delimited())) == EVENTS
    as_parsed = read(tmp_path, delimited() + delimited(ROWS[:1]))
    assert (racing.digest, events(racing)) == (as_parsed.digest, [*EVENTS, EVENTS[0]])
