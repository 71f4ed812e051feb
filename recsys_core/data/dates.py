"""Dates written as text: ISO 8601, and local spellings such as `1.12.2010` or `Dec 1, 2010`."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.values import word_array
from recsys_core.recipe.section import SECOND

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.,\s年]+)"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\s月]+(?P<third>\d{1,4})日?"
    r"(?:[t_:,\s]+(?P<hour>\d{1,2})[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<seconds>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?\pZ*(?P<half>[ap]m)?)?"
    r"\s*(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<east_hours>\d\d?):?(?P<east_minutes>\d\d)?)?$"
)


def iso_dates(spelt: pa.Array) -> pa.Array | None:
    """Microseconds, quickly, if all are ISO text of one kind: with an offset or without."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            spelt[:16].cast(kind)  # A cast that fails on every row is slow, so try a few.
            return spelt.cast(kind).cast(pa.int64())
        except pa.ArrowInvalid:
            continue
    return None


def patterned_dates(spelt: pa.Array, pattern: str) -> pa.Array:
    """Microseconds by a `strptime` pattern, null where it does not fit."""
    import pandas as pd  # Arrow's own strptime knows no %f, and takes 31 February for March.

    moments = pd.to_datetime(spelt.to_pandas(), format=pattern, errors="coerce", utc=True)
    return pa.array(moments.dt.as_unit("us")).cast(pa.int64())


class LocalDates:
    """The parts of dates in any common spelling."""

    def __init__(self, spelt: pa.Array) -> None:
        self._parts = pc.extract_regex(pc.utf8_lower(spelt), _DATE)
        self.first, self.second, self.third = map(self._number, ("first", "second", "third"))
        self._year_first = self._holds("first", r"^\d{4}$")
        self._month_first = self._holds("first", "^[a-z]")
        self._day_first = self._holds("second", "^[a-z]") | self._holds("mark", r"^\.")
        self.short_year = self._holds("third", r"^\d\d$") & ~self._year_first
        self._matched = self._parts.is_valid().to_numpy(zero_copy_only=False)

    @property
    def open_order(self) -> np.ndarray:
        """Where the spelling alone does not say whether the day or the month comes first."""
        return self._matched & ~(self._year_first | self._month_first | self._day_first)

    @property
    def may_start_with_year(self) -> bool:
        """24/01/30 and 24/01/31 are more likely two days of 2024 than one day of two years."""
        first, third = (np.unique(part[self.short_year]) for part in (self.first, self.third))
        return len(third) > len(first) and third.max() <= 31

    def microseconds(self, day_first: bool | None) -> pa.Array:
        """Null where there is no such date, or its order is open and `day_first` is not given."""
        leads = self._day_first | (self.open_order & bool(day_first))
        year = np.where(self._year_first, self.first, self.third)
        year = year + self.short_year * np.where(year < 69, 2000, 1900)
        month = np.where(self._year_first | leads, self.second, self.first)
        day = np.select([self._year_first, leads], [self.third, self.first], self.second)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        since_midnight, on_the_clock = self._time_of_day()
        real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        known = self._matched & real & on_the_clock & ~(self.open_order & (day_first is None))
        return pa.array(days.astype(np.int64) * 86_400 * SECOND + since_midnight, mask=~known)

    def _time_of_day(self) -> tuple[np.ndarray, np.ndarray]:
        hour, minute, seconds = map(self._number, ("hour", "minute", "seconds"))
        possible = (hour <= 24) & (minute < 60) & (seconds <= 60)
        hour = np.where(self._holds("half", "m"), hour % 12 + 12 * self._holds("half", "p"), hour)
        east = self._number("east_hours") * 60 + self._number("east_minutes")
        minute = minute + np.where(self._holds("sign", "-"), east, -east)
        fraction = self._number("fraction", lambda digits: pc.utf8_rpad(digits, 6, "0"))
        return (hour * 3600 + minute * 60 + seconds) * SECOND + fraction, possible

    def _number(self, name: str, pad: Callable[[pa.Array], pa.Array] | None = None) -> np.ndarray:
        """A part's digits or month name as a number, 0 where there is neither."""
        part = pad(self._parts.field(name)) if pad else self._parts.field(name)
        digits = pc.if_else(pc.ascii_is_decimal(part), part, None).cast(pa.int64())
        if digits.null_count:
            month = pc.index_in(pc.utf8_slice_codeunits(part, 0, 3), word_array(_MONTHS))
            digits = pc.coalesce(digits, pc.add(month.cast(pa.int64()), 1))
        return digits.fill_null(0).to_numpy()

    def _holds(self, name: str, pattern: str) -> np.ndarray:
        distinct = self._parts.field(name).dictionary_encode()
        found = pc.match_substring_regex(distinct.dictionary, pattern).take(distinct.indices)
        return found.fill_null(False).to_numpy(zero_copy_only=False)
