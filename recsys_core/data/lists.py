"""Cells that hold several values: lists, or text such as `a|b`, `1 2 3` or `['a', 'b']`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.ragged import offsets_of
from recsys_core.data.values import BadValue, ids, numbers, plain, refuse, text

MAX_VALUES = 100_000
"""The most values in one cell, such as a prepared history."""

MARKS = ",|;"


@dataclass(frozen=True)
class Lists:
    """In Arrow, end to end: [[a, b], [], [c]] is values [a, b, c] with lengths [2, 0, 1]."""

    values: pa.Array
    lengths: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @property
    def offsets(self) -> np.ndarray:
        return offsets_of(self.lengths)

    def parsed(self, parse: Callable[[pa.Array], pa.Array]) -> Self:
        try:
            return type(self)(parse(self.values), self.lengths)
        except BadValue as error:
            error.row = int(self.rows[error.row])
            raise

    def kept(self, keep: np.ndarray) -> Self:
        if keep.all():
            return self
        lengths = np.bincount(self.rows[keep], minlength=len(self.lengths))
        return type(self)(self.values.filter(keep), lengths)

    def without_nulls(self) -> Self:
        return self.kept(flags(self.values.is_valid())) if self.values.null_count else self

    def to_arrow(self, empty_as_null: bool) -> pa.Array:
        mask = pa.array(self.lengths == 0) if empty_as_null else None
        return pa.ListArray.from_arrays(self.offsets.astype(np.int32), self.values, mask=mask)


def flags(answers: pa.Array) -> np.ndarray:
    return answers.to_numpy(zero_copy_only=False)


def split(cells: pa.Array, separator: str | None, marks: str = MARKS, spaces: bool = True) -> Lists:
    """Text is cut at the separator. With none it is cut at `marks`, or failing those at spaces."""
    cells = plain(cells)
    lists = (
        cells if hasattr(cells, "value_lengths") else _cut(text(cells), separator, marks, spaces)
    )
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if lengths.max(initial=0) > MAX_VALUES:
        refuse(
            pa.array(lengths), lengths > MAX_VALUES, f"values are past the limit, {MAX_VALUES:,}"
        )
    return Lists(lists.flatten(), lengths)


def id_lists(cells: pa.Array, separator: str | None) -> pa.Array:
    """list<string>, null where a cell holds no id."""
    found = split(cells, separator, spaces=False).parsed(ids)
    return found.without_nulls().to_arrow(empty_as_null=True)


def vectors(cells: pa.Array, dimension: int, separator: str | None) -> pa.Array:
    """list<float32> of exactly `dimension` values, or null."""
    cells = plain(cells)
    single = dimension == 1 and not pa.types.is_nested(cells.type)
    found = Lists(cells, np.ones(len(cells), np.int32)) if single else split(cells, separator)
    found = found.parsed(_float32).without_nulls()
    wrong = (found.lengths != dimension) & (found.lengths > 0)
    refuse(cells, wrong, f"is not {dimension} numbers; check `dimension` and `separator`")
    return found.to_arrow(empty_as_null=True)


def _float32(cells: pa.Array) -> pa.Array:
    if cells.type == pa.float32() and not pc.is_finite(cells).false_count:
        return cells
    narrowed = numbers(cells).cast(pa.float32())
    refuse(cells, pc.is_inf(narrowed), "is too large for a model to read")
    return narrowed


def _cut(spelt: pa.Array, separator: str | None, marks: str, spaces: bool) -> pa.Array:
    bracketed = pc.and_(pc.starts_with(spelt, "["), pc.ends_with(spelt, "]"))
    if bracketed.true_count:
        spelt = pc.if_else(bracketed, _unwrapped(spelt, separator or marks[0]), spelt)
    if separator:
        return pc.split_pattern(spelt, separator) if separator != " " else _at_spaces(spelt)
    for mark in marks[1:]:
        spelt = pc.replace_substring(spelt, mark, marks[0])
    marked, lists = pc.match_substring(spelt, marks[0]), pc.split_pattern(spelt, marks[0])
    return pc.if_else(marked, lists, _at_spaces(spelt)) if spaces and marked.false_count else lists


def _at_spaces(spelt: pa.Array) -> pa.Array:
    return pc.utf8_split_whitespace(spelt)


def _unwrapped(spelt: pa.Array, separator: str) -> pa.Array:
    """A list as Python, NumPy or JSON prints it, as bare values between separators."""
    joint = separator.replace("\\", r"\\")
    inner = pc.replace_substring_regex(spelt, r"""^\[\s*['"]?|['"]?\s*\]$""", "")
    numeric = pc.match_substring_regex(inner, r"^[-+.\deE\s]*$")
    spaced = pc.replace_substring_regex(inner, r"\s+", joint)
    listed = pc.replace_substring_regex(inner, r"""['"]?,\s*['"]?|['"]\s+['"]""", joint)
    return pc.if_else(numeric, spaced, listed)
