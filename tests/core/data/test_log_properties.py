"""`read_log` against a per-row reading of the same records, saved in a random form."""

import csv
import gzip
import io
import json
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core.data.files import rows
from tests.core.data.reading import START, read, records, write

IDS = st.sampled_from(["0", "7", "7.0", "007", " 7 ", "a b", 'a,"b"\n;', "猫", str(2**53 + 1), ""])
PAST = st.lists(st.sampled_from(["0", "5", "05", "x"]), max_size=5)
TIMES = {
    "seconds": str,
    "milliseconds": lambda second: f"{second}000",
    "iso": lambda second: datetime.fromtimestamp(second, timezone(timedelta(hours=-7))).isoformat(),
    "local": lambda second: f"{datetime.fromtimestamp(second, UTC):%d.%m.%Y %H:%M:%S}",
}
RECORD = st.fixed_dictionaries(
    {
        "user": IDS,
        "item": IDS,
        "time": st.integers(START, START + 10**8) | st.none(),
        "rating": st.sampled_from(["1", "3.5", "4.0", "5", ""]),
        "tags": st.sampled_from(["", "a", "a|b", "b| |7.0"]),
        "past": PAST,
    }
)
WHOLE = {"user": "1", "item": "1", "time": START, "rating": "5", "tags": "a", "past": ["5"]}
KINDS = {
    "labelled": {},
    "positives": {"label": None},
    "prepared": {"user": None, "time": None, "history": "past"},
}


def plain_id(cell):
    return cell.strip().removesuffix(".0") or None


def by_hand(record, kind):
    """The parsed row, or why it is dropped."""
    tags = [plain_id(tag) for tag in record["tags"].split("|") if tag.strip()]
    row = {"item": plain_id(record["item"]), "feature_0": tags or None, "label": 1}
    if kind == "prepared":
        real = [at for at, item in enumerate(record["past"]) if item != "0"] or [0, -1]
        row["history_0"] = [{"item": item} for item in record["past"][real[0] : real[-1] + 1]]
    else:
        row |= {"user": plain_id(record["user"]), "time": record["time"] and record["time"] * 10**6}
    if kind != "positives":
        rating = plain_id(record["rating"])
        row |= {"label": rating and int(float(rating) >= 4), "outcome": rating}
    lacking = [name for name in ("user", "item", "time", "label") if row.get(name, 0) is None]
    return f"no {lacking[0]}" if lacking else row


def saved(day, form, spell, order):
    cells = [{**record, "time": spell(record["time"]) if record["time"] else ""} for record in day]
    cells = [{name: record[name] for name in order} | {"note": "-"} for record in cells]
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(cells), buffer := io.BytesIO())
        return buffer.getvalue()
    if form == "json":
        return gzip.compress("".join(json.dumps(record) + "\n" for record in cells).encode())
    writer = csv.DictWriter(text := io.StringIO(), [*order, "note"], delimiter=form)
    writer.writeheader()
    writer.writerows({**record, "past": " ".join(record["past"])} for record in cells)
    return text.getvalue()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    kind=st.sampled_from(list(KINDS)),
    days=st.lists(st.lists(RECORD, max_size=8), max_size=3),
    spelling=st.sampled_from(list(TIMES)),
    block=st.sampled_from([1, 90, 10_000]),
    data=st.data(),
)
def test_any_log_reads_as_it_does_row_by_row(kind, days, spelling, block, data):
    days = [*days, [WHOLE]]
    forms = st.sampled_from([",", ";", "\t", "json", "parquet"]), st.permutations(list(WHOLE))
    expected = [by_hand(record, kind) for day in days for record in day]
    small_blocks = mock.patch.multiple(rows, BLOCK=block, START=block)
    with tempfile.TemporaryDirectory() as folder, small_blocks:
        for number, day in enumerate(days):
            form, order = map(data.draw, forms)
            write(Path(folder, "log", str(number)), saved(day, form, TIMES[spelling], order))
        tags = {"features": {"item": {"tags": {"kind": "multi", "separator": "|"}}}}
        log = read(Path(folder), sections=tags, **KINDS[kind])
        assert records(log) == [row for row in expected if isinstance(row, dict)]
    assert log.dropped == Counter(row for row in expected if isinstance(row, str))
