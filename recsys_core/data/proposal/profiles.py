"""What a sample of a column's values looks like."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data import lists, values
from recsys_core.data.dates import LocalDates
from recsys_core.data.lists import Lists
from recsys_core.data.times import parse_times, settle_clock
from recsys_core.errors import BadInput


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    cells: pa.Array

    @cached_property
    def ids(self) -> pa.Array:
        """All null where the cells cannot be ids."""
        found = self._tried(values.ids)
        return pa.nulls(len(self.cells), pa.string()) if found is None else found

    @cached_property
    def codes(self) -> np.ndarray:
        """A number for each distinct value, the blank among them."""
        return self.ids.dictionary_encode(null_encoding="encode").indices.to_numpy()

    @cached_property
    def distinct(self) -> pa.Array:
        """The values, or those inside the cells where they hold several."""
        return pc.unique(self.parts.values if self.parts else self.ids).drop_null()

    @cached_property
    def numbers(self) -> np.ndarray | None:
        found = self._tried(values.numbers)
        return (
            None
            if found is None or found.null_count == len(found)
            else found.drop_null().to_numpy()
        )

    @property
    def legible_numbers(self) -> np.ndarray:
        """The numbers of a column that may hold a few typing errors too."""
        legible = self.ids.filter(pc.match_substring_regex(self.ids, r"^-?\d{1,9}([.,]\d\d?)?$"))
        return values.numbers(legible).to_numpy() if self.numbers is None else self.numbers

    @cached_property
    def is_fractional(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1).any())

    @cached_property
    def is_yes_no(self) -> bool:
        return len(self.distinct) > 0 and self._tried(values.yes_no) is not None

    @cached_property
    def is_calendar(self) -> bool:
        if self.has_open_dates:
            return True
        with suppress(BadInput):
            clock = settle_clock([self.cells])
            return not clock.ordinal and parse_times(self.cells, clock).null_count < len(self.cells)
        return False

    @cached_property
    def has_open_dates(self) -> bool:
        """Whether these are dates that do not show if the day or the month comes first."""
        if not LocalDates(self.distinct[:100]).open_order.any():
            return False
        return self._tried(lambda cells: settle_clock([cells])) is None

    @cached_property
    def separator(self) -> str | None:
        """What stands between the values of a text cell, where many cells have several."""
        if self.numbers is not None and not self.has(r"^\d+,\d+,"):
            return None
        marks = {"|": r"\S\|\S", ";": r"\S;", ",": r"\S,\S|^\[", " ": r"^[\w.-]*\d( [\w.-]*\d)+$"}
        return next((mark for mark, pattern in marks.items() if self.has(pattern) > 0.05), None)

    @cached_property
    def parts(self) -> Lists | None:
        """The values inside the cells, where they are lists."""
        if self.separator or hasattr(self.cells, "value_lengths"):
            with suppress(BadInput):
                return lists.split(self.cells, self.separator).parsed(values.ids)
        return None

    def has(self, pattern: str) -> float:
        """The share of values that the pattern finds."""
        return pc.mean(pc.match_substring_regex(self.ids, pattern)).as_py() or 0.0

    def overlap(self, other: "Profile") -> int:
        return pc.is_in(self.distinct, other.distinct).true_count

    def is_parallel_to(self, other: "Profile") -> bool:
        ours, theirs = self.parts, other.parts
        return bool(ours and theirs and np.array_equal(ours.lengths, theirs.lengths))

    def follows(self, other: "Profile") -> float | None:
        """How often rows with one value of `other` agree in this column; None if few repeat."""
        known = np.flatnonzero(lists.flags(other.ids.is_valid()))
        order = known[np.argsort(other.codes[known], kind="stable")]
        # Each row is set against the first of its kind; neighbours may agree by being one visit.
        _, firsts, groups = np.unique(other.codes[order], return_index=True, return_inverse=True)
        repeats = len(order) - len(firsts)
        differing = (self.codes[order] != self.codes[order[firsts]][groups]).sum()
        return 1 - differing / repeats if repeats >= 10 else None

    def examples(self) -> list[str]:
        shown = (str(cell) for cell in self.cells[:1000].to_pylist() if cell not in (None, ""))
        return list(dict.fromkeys(shown))[:4]

    def _tried(self, parse: Callable[[pa.Array], pa.Array]) -> pa.Array | None:
        with suppress(BadInput):
            return parse(self.cells)
        return None
