import bz2
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_core.data.files import rows, workbook
from recsys_core.errors import BadInput
from tests.core.data.reading import EVENTS, HEADER, ROWS, START, delimited, events, read

CLEAN = delimited()
RECORDS = [
    {"user": 1, "item": "007", "time": START, "rating": 4.5},
    {"user": 2.0, "item": 2**53 + 1, "time": START + 60, "rating": 2},
    {"rating": "4", "time": "2024-01-16T10:00:00Z", "item": "чай", "user": "1", "new": [1]},
]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet():
    table = pa.table(dict(zip(HEADER, zip(*ROWS, strict=True), strict=True)))
    pq.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook()
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def each_cell(pattern, separator=","):
    return delimited([[pattern.format(cell) for cell in row] for row in (HEADER, *ROWS)], separator)


FORMS = {
    **{f"separator {mark!r}": delimited(separator=mark) for mark in ",\t;| "},
    "double colons": delimited(separator="::"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": b"".join(gzip.compress(part.encode()) for part in CLEAN.partition("\n")),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode()),
    "parquet": parquet(),
    "json lines of text": json_lines(dict(zip(HEADER, row, strict=True)) for row in ROWS),
    "json lines of mixed types": json_lines(RECORDS),
    "json lines with blank lines": "\n" + json_lines(RECORDS).replace("\n", "\r\n\n").strip(),
    "xlsx": xlsx(notes=[["Made by hand"]], log=[["Ratings"], [], HEADER, ROWS[0], [], *ROWS[1:]]),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": delimited(end="\r\n"),
    "cr": delimited(end="\r"),
    "no final line break": CLEAN.strip(),
    "blank rows": "\n" + delimited(end="\n\n,,,\n  \n"),
    "title": "Ratings of each user, January\n\nExported,today,,\n" + CLEAN,
    "spaces": each_cell(" {} "),
    "quotes": each_cell('"{}"'),
    "spaces around quotes": each_cell(' "{}" '),
    "upper-case header": delimited([[name.upper() for name in HEADER], *ROWS]),
    "decimal commas": delimited(separator=";").replace(".", ","),
    "trailing separators": delimited([HEADER]) + delimited(ROWS, end=",\n"),
    "line breaks in a cell": delimited([[*HEADER, "note"], *([*r, '"a\n""b"",\n"'] for r in ROWS)]),
    "unpaired quotes": delimited([["note", *HEADER], *(['"12 inch', *r] for r in ROWS)], "\t"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, form):
    log = read(tmp_path, FORMS[form])
    assert (events(log), log.dropped) == (EVENTS, {})


@pytest.mark.parametrize("size", [1, 7, 50])
@pytest.mark.parametrize(
    "form", ["blank rows", "line breaks in a cell", "json lines of mixed types"]
)
def test_a_block_may_end_anywhere(tmp_path, monkeypatch, form, size):
    monkeypatch.setattr(rows, "BLOCK", size)
    monkeypatch.setattr(rows, "START", 30)
    assert events(read(tmp_path, FORMS[form])) == EVENTS


def test_json_ids_do_not_pass_through_floats(tmp_path):
    records = [{**RECORDS[0], "item": item} for item in (7.0, 2**53 + 1, 2**70 + 1)]
    for count in (2, 3):
        items = [event[1] for event in events(read(tmp_path, json_lines(records[:count])))]
        assert items == ["7", str(2**53 + 1), str(2**70 + 1)][:count]


def test_a_file_with_no_header(tmp_path):
    assert events(read(tmp_path, delimited(ROWS, "::"), columns=HEADER)) == EVENTS
    with pytest.raises(BadInput, match=r"log: no column 'user'.*`columns`"):
        read(tmp_path)


def test_commas_in_a_history_do_not_make_a_csv(tmp_path):
    roles = {"user": None, "time": None, "history": "past", "columns": ["item", "past", "rating"]}
    log = read(tmp_path, "7\t1,2,0\t5\n8\t3,0,0\t1\n", **roles)
    assert [event[0] for event in events(log)] == ["7", "8"]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    with pytest.raises(BadInput, match="log: is not utf-8 text; set `encoding`"):
        read(tmp_path, CLEAN.encode(encoding))
    assert events(read(tmp_path, encoding=encoding)) == EVENTS


def test_of_two_fitting_sheets_one_must_be_named(tmp_path):
    with pytest.raises(BadInput, match=r"`sheet`.*'old', 'new'"):
        read(tmp_path, xlsx(old=[HEADER, ROWS[0]], new=[HEADER, *ROWS]))
    assert events(read(tmp_path, sheet="new")) == EVENTS


BROKEN = {
    "log: line 5 has 3 cells between ','": CLEAN + "1,2,3\n" + CLEAN,
    "log: line 5 has 5 cells.*`separator`": CLEAN + "1,Bond, James,3,4\n",
    "log: line 5 opens a quote": CLEAN + '1,"a,3\n1,"b",3,4\n',
    "log: line 25 has 1 cells": CLEAN + delimited(ROWS * 10, ";"),
    "log: line 6, column 'time': 'soon'.*time_format": CLEAN + "\n1,2,soon,4\n",
    "log: line 7, column 'rating': 'good'": CLEAN + f'1,"a\nb",{START},4\n1,2,{START},good\n',
    "log: line 2 is not one JSON object": json_lines(RECORDS[:1]) + "[1]\n",
    "log: is one JSON array": json.dumps(RECORDS),
    "log: is damaged": gzip.compress(CLEAN.encode())[:-12],
    "log: is damaged or only partly written": parquet()[:-9],
    "log: is damaged or only": xlsx()[:200],
    "log: is a zip archive": xlsx().replace(b"Content_Types", b"something_els"),
    "log: the log has no rows": delimited([HEADER]),
    "log: line 5 is longer than the limit": CLEAN + "x" * (rows.MAX_LINE + 300_000),
    "log: 10,004 columns are past the limit": delimited([HEADER + ["x"] * rows.MAX_COLUMNS]),
    "log: 10,001 columns": json_lines([dict.fromkeys(range(rows.MAX_COLUMNS + 1))]),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_doubtful_file_is_refused_and_leaves_nothing(tmp_path, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, BROKEN[message])
    assert not list((tmp_path / "cache").iterdir())


def test_the_limit_on_a_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with pytest.raises(BadInput, match="save it as CSV"):
        read(tmp_path, FORMS["xlsx"])
