"""Times, however a log spells them, as whole microseconds. Text with no offset is UTC."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from recsys_core.data.dates import LocalDates, iso_dates, patterned_dates
from recsys_core.data.values import plain, refuse, text
from recsys_core.errors import BadInput
from recsys_core.recipe.section import SECOND

# Epoch times lie between 1982 and 2096. The span is one power of ten, so a number's size gives
# its unit, and a number that lost its last digits is either impossible or still right.
_EPOCH_BOUNDS = np.array([4 * 10**power for power in (8, 9, 11, 12, 14, 15, 17, 18)])
_NANOSECONDS_PER_UNIT = np.array([0, 10**9, 0, 10**6, 0, 10**3, 0, 1, 0])
_YEARS_1900_TO_2200 = (-2_208_988_800 * SECOND, 7_258_118_400 * SECOND)
_SPREADSHEET_1970 = 25_569
_MAX_ORDINAL = 4 * 10**12
_DECIMAL = r"^[+-]?\d{1,19}([.,]\d*)?([eE]\+?\d\d?)?$"
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_REMEDY = 'give its spelling as data.time_format, such as "%d/%m/%Y %H:%M"'


class Clock(BaseModel, frozen=True):
    """What a time's own spelling leaves open. Any clock reads timestamps and ISO text."""

    ordinal: bool = False  # numbers count steps of one second, and are no dates
    spreadsheet: bool = False  # numbers count days, as 45296.5 does for 2024-01-05 12:00
    day_first: bool | None = None  # of 01/02/2024
    pattern: str | None = None  # for strptime


def settle_clock(batches: Iterable[pa.Array], time_format: str | None = None) -> Clock:
    """Read only as much of a time column as it takes to know its spelling."""
    if time_format:
        return _given_clock(time_format)
    example = None
    for batch in batches:
        spelt = pc.unique(text(batch[:50_000])).drop_null()
        numeric = spelt.filter(pc.match_substring_regex(spelt, _DECIMAL))
        if 2 * len(numeric) > len(spelt):
            return _numeric_clock(numeric)
        if iso_dates(spelt) is None:
            spelt = pc.unique(text(batch)).drop_null()
            dates = LocalDates(spelt)
            doubtful = dates.open_order | (dates.short_year & dates.may_start_with_year)
            if not dates.may_start_with_year and (day_first := _day_first(dates)) is not None:
                return Clock(day_first=day_first)
            example = example or next(iter(spelt.filter(doubtful)), None)
        if len(spelt) and not example:
            return Clock()
    if example:
        raise BadInput(f"day and month cannot be told apart in {example.as_py()!r}; {_REMEDY}")
    return Clock()


def parse_times(cells: pa.Array, clock: Clock) -> pa.Array:
    """int64 microseconds; null for a blank, and for a time that no event can have, such as 0."""
    cells = plain(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        moments = cells.cast(pa.timestamp("us", getattr(cells.type, "tz", None)), safe=False)
        return _possible(moments.cast(pa.int64()))
    if not clock.pattern and (pa.types.is_integer(cells.type) or cells.type == pa.float64()):
        return _from_numbers(cells, clock)
    if cells.type == pa.float32():
        refuse(
            cells, pc.greater(cells, 2.0**24), "was rounded to a float32; store times in 64 bits"
        )
    spelt = text(cells)
    if not clock.pattern:
        if _are_int64(spelt):
            return _from_numbers(spelt.cast(pa.int64()), clock)
        if (moments := iso_dates(spelt)) is not None:
            return _possible(moments)
    return _from_any_text(spelt, clock)


def format_time(micros: int, clock: Clock) -> str:
    """For people: `2016-10-16 17:57:24` in UTC, or `step 12`."""
    if clock.ordinal:
        return f"step {micros / SECOND:.15g}"
    moment = datetime(1970, 1, 1) + timedelta(microseconds=int(micros))
    return moment.isoformat(" ", "seconds")


def spell_times(micros: pa.Array | np.ndarray, clock: Clock) -> pa.Array:
    """Raw values, numbers or text, that parse back to exactly these microseconds."""
    micros = pa.array(micros, pa.int64()) if isinstance(micros, np.ndarray) else plain(micros)
    known = micros.drop_null().to_numpy()
    if clock.ordinal and not (known % SECOND).any():
        return pc.divide(micros, SECOND)
    if clock.ordinal:
        return pc.divide(micros.cast(pa.float64(), safe=False), SECOND)
    if (_nanoseconds_per_unit(known) == 1000).all():
        return micros
    return micros.cast(pa.timestamp("us")).cast(pa.string())


def _given_clock(time_format: str) -> Clock:
    if time_format == "ordinal":
        return Clock(ordinal=True)
    if time_format == "spreadsheet":
        return Clock(spreadsheet=True)
    try:
        datetime.strptime(datetime.now().astimezone().strftime(time_format), time_format)
    except Exception as error:  # A repeated directive raises re.error, an unknown one ValueError.
        raise BadInput(f"data.time_format: {time_format!r} is no pattern: {error}") from None
    if "%" not in time_format:
        raise BadInput(f"data.time_format: {time_format!r} is no pattern; {_REMEDY}")
    day, month = time_format.find("%d"), time_format.find("%m")
    year_last = max(time_format.find("%Y"), time_format.find("%y")) > max(day, month)
    day_first = day < month if year_last and min(day, month) >= 0 else None
    return Clock(pattern=time_format, day_first=day_first)


def _numeric_clock(spelt: pa.Array) -> Clock:
    sizes = _floats(spelt).to_numpy()
    positive = sizes[sizes > 0]
    pattern = _COMPACT.get(len(f"{np.median(positive):.0f}")) if len(positive) else None
    if pattern and _nearly_all(len(spelt), _possible(patterned_dates(spelt, pattern))):
        return Clock(pattern=pattern)
    if len(positive) and _are_spreadsheet_days(positive).all():
        if not (positive % 1).any():
            raise BadInput(
                f"{positive[0]:.0f} may count steps or a spreadsheet's days; "
                "set data.time_format to `ordinal` or `spreadsheet`"
            )
        return Clock(spreadsheet=True)
    as_epoch = _from_numbers(pa.array(positive), Clock())
    return Clock(ordinal=not _nearly_all(len(positive), as_epoch))


def _are_spreadsheet_days(sizes: np.ndarray) -> np.ndarray:
    return (sizes >= _SPREADSHEET_1970 + 20 * 365) & (sizes < _SPREADSHEET_1970 + 100 * 365)


def _nearly_all(count: int, moments: pa.Array) -> bool:
    return moments.null_count < count and moments.null_count <= max(count // 10, min(count // 3, 1))


def _day_first(dates: LocalDates) -> bool | None:
    first, second = dates.first[dates.open_order], dates.second[dates.open_order]
    days_first, days_second = (first > 12).sum(), (second > 12).sum()
    return None if days_first == days_second else bool(days_first > days_second)


def _are_int64(spelt: pa.Array) -> bool:
    if pc.ascii_is_decimal(spelt).false_count:
        return False
    longest = pc.max(pc.binary_length(spelt)).as_py() or 0
    return longest < 19 or (longest == 19 and not pc.starts_with(spelt, "9").true_count)


def _floats(spelt: pa.Array) -> pa.Array:
    return pc.replace_substring(spelt, ",", ".").cast(pa.float64())


def _nanoseconds_per_unit(sizes: np.ndarray) -> np.ndarray:
    return _NANOSECONDS_PER_UNIT[np.searchsorted(_EPOCH_BOUNDS, sizes, side="right")]


def _from_numbers(cells: pa.Array, clock: Clock) -> pa.Array:
    sizes = (cells.fill_null(0) if cells.null_count else cells).to_numpy()
    blank = cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if clock.spreadsheet:
        seconds = np.rint((sizes - float(_SPREADSHEET_1970)) * 86_400)
        sizes = np.where(_are_spreadsheet_days(sizes), seconds, sizes)
    if clock.ordinal:
        huge = np.abs(sizes, dtype=float) > _MAX_ORDINAL
        refuse(cells, huge, f"is neither a time between 1982 and 2096 nor a step count; {_REMEDY}")
    unit = np.full(len(sizes), 10**9) if clock.ordinal else _nanoseconds_per_unit(sizes)
    known = (unit > 0) & ~blank
    sizes = np.where(known, sizes, 0)
    whole = sizes.astype(np.int64)
    micros = np.where(unit == 1, whole // 1000, whole * (unit // 1000))
    if sizes.dtype.kind == "f":
        micros += np.rint((sizes - whole) * unit / 1000).astype(np.int64)
    return pa.array(micros, mask=~known)


def _from_any_text(spelt: pa.Array, clock: Clock) -> pa.Array:
    """The slow way, once per distinct value: by the pattern, as a number, or as a local date."""
    distinct = spelt.dictionary_encode()
    words = distinct.dictionary
    moments = pa.nulls(len(words), pa.int64())
    if clock.pattern:
        moments = patterned_dates(words, clock.pattern)
    numeric = pc.and_(moments.is_null(), pc.match_substring_regex(words, _DECIMAL))
    if moments.null_count > numeric.true_count:
        moments = pc.coalesce(moments, LocalDates(words).microseconds(clock.day_first))
    unread = pc.and_not(moments.is_null(), numeric)
    refuse(spelt, unread.take(distinct.indices), f"cannot be read as a time; {_REMEDY}")
    moments = _possible(moments).take(distinct.indices)
    if not numeric.true_count:
        return moments
    rounded = pc.match_substring_regex(words, r"^\d([.,]\d{1,5})?E\+\d+$").take(distinct.indices)
    refuse(spelt, rounded, "is a time that a spreadsheet has rounded; export all of its digits")
    sizes = _floats(pc.if_else(numeric, words, None)).take(distinct.indices)
    return pc.coalesce(moments, _from_numbers(sizes, clock))


def _possible(moments: pa.Array) -> pa.Array:
    earliest, latest = _YEARS_1900_TO_2200
    impossible = pc.or_(pc.less_equal(moments, earliest), pc.greater(moments, latest))
    return pc.if_else(impossible, None, moments) if impossible.true_count else moments
