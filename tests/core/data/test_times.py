import time
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core.data.times import Clock, format_time, parse_times, settle_clock, spell_times
from recsys_core.errors import BadInput

SECONDS = 1_705_357_800  # 2024-01-15 22:30:00 UTC
MICROS = SECONDS * 10**6
MIDNIGHT = MICROS - 81_000 * 10**6


def parsed(cells, time_format=None):
    cells = pa.array(cells) if isinstance(cells, list) else cells
    return parse_times(cells, settle_clock([cells], time_format)).to_pylist()


@pytest.fixture(autouse=True)
def far_from_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Kathmandu")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "cell",
    [
        *(spell(SECONDS * unit) for unit in (1, 10**3, 10**6, 10**9) for spell in (int, str)),
        float(SECONDS),
        f"{SECONDS}.0",
        20240115223000,
        datetime(2024, 1, 15, 22, 30),
        datetime(2024, 1, 15, 22, 30, tzinfo=UTC),
        "2024-01-15 22:30:00",
        "2024-01-15T22:30:00.000000000Z",
        "2024-01-16T04:00:00+05:30",
        "2024-01-15 17:30:00 -0500",
        "2024-01-15 22:30:00 UTC",
        "2024/1/15 22:30",
        "15/01/2024 22:30",
        "15.01.24 22:30:00,0",
        "1/15/2024 10:30:00 PM",
        "Jan 15, 2024 10:30 pm",
        "Mon, 15 Jan 2024 22:30:00 GMT",
        "15/Jan/2024:23:30:00 +0100",
        "2024年1月15日 22:30",
        "45306.9375",
    ],
)
def test_one_moment_in_many_spellings(cell):
    assert parsed([cell, None]) == [MICROS, None]


@pytest.mark.parametrize("cell", [date(2024, 1, 15), "2024-01-15", 20240115, "15 January 2024"])
def test_a_date_alone_is_midnight(cell):
    assert parsed([cell]) == [MIDNIGHT]


def test_spellings_may_mix():
    cells = ["2024-01-15T22:30:00Z", "2024-01-15 22:30", str(SECONDS), "2024-01-15"]
    assert parsed(cells) == [MICROS, MICROS, MICROS, MIDNIGHT]


def test_events_a_millisecond_apart_keep_their_order():
    assert parsed([SECONDS * 1000 + 1, SECONDS * 1000]) == [MICROS + 1000, MICROS]
    assert parsed([f"{SECONDS}.001", f"{SECONDS}"]) == [MICROS + 1000, MICROS]


def test_an_ordinal_steps_by_a_second():
    assert parsed(["0", "1", "2.5", "-1"]) == [0, 10**6, 2_500_000, -(10**6)]
    assert format_time(12 * 10**6, Clock(ordinal=True)) == "step 12"
    assert format_time(MICROS, Clock()) == "2024-01-15 22:30:00"


@pytest.mark.parametrize("unit", [1, 10**3, 10**6])
def test_an_epoch_time_that_lost_digits_is_impossible_or_right(unit):
    whole = str(SECONDS * unit)
    cut = parse_times(pa.array([whole[:end] for end in range(1, len(whole))]), Clock())
    assert set(cut.to_pylist()) <= {None, MICROS}


def test_a_later_batch_settles_day_and_month():
    first = pa.array(["01/02/2024"])
    assert settle_clock([first, pa.array(["13/02/2024"])]).day_first is True
    assert settle_clock([first, pa.array(["02/13/2024"])]).day_first is False


@pytest.mark.parametrize(
    "cells",
    [["01/02/2024", "03/02/2024"], ["24/01/30", "24/01/31"], ["24.01.30", "24.01.31"], [45306]],
)
def test_an_ambiguous_spelling_asks_for_its_format(cells):
    with pytest.raises(BadInput, match=r"data\.time_format"):
        parsed(cells)


@pytest.mark.parametrize(
    ("cell", "time_format", "expected"),
    [
        ("24/01/15", "%y/%m/%d", MIDNIGHT),
        ("01/15/2024 22:30", "%m/%d/%Y", MICROS),
        ("22h30 15-01-2024 .25", "%Hh%M %d-%m-%Y .%f", MICROS + 250_000),
        (45306, "spreadsheet", MIDNIGHT),
        (45306, "ordinal", 45306 * 10**6),
    ],
)
def test_a_given_format(cell, time_format, expected):
    assert parsed([cell], time_format) == [expected]


@pytest.mark.parametrize("time_format", ["dd/mm/yyyy", "%d/%d", "%Q"])
def test_a_format_must_be_a_pattern(time_format):
    with pytest.raises(BadInput, match="is no pattern"):
        settle_clock([], time_format)


@pytest.mark.parametrize(
    "cell",
    ["yesterday", "2024-02-30", "31/02/2024", "02/13/2024", "2024-01-15 25:00", "1.70536E+12"],
)
def test_what_is_no_time_is_refused(cell):
    with pytest.raises(BadInput, match="time") as caught:
        parse_times(pa.array(["2024-01-15", cell]), Clock(day_first=True))
    assert caught.value.row == 1


def test_float32_times_are_refused():
    with pytest.raises(BadInput, match="float32"):
        parse_times(pa.array([SECONDS], pa.float64()).cast(pa.float32()), Clock())


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.integers(-(10**15), 10**15) | st.integers(4 * 10**14, 3 * 10**15) | st.none()),
    st.sampled_from(
        [Clock(), Clock(ordinal=True), Clock(pattern="%Y%m%d"), Clock(spreadsheet=True)]
    ),
)
def test_spelt_times_parse_back_exactly(micros, clock):
    spelt = spell_times(pa.array(micros, pa.int64()), clock)
    assert parse_times(spelt, clock).to_pylist() == micros
