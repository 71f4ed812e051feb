"""From cells of any Arrow type to ids, numbers and answers. Blank cells become null."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.errors import BadInput
from recsys_core.recipe.data import Rule

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"

_BLANKS = ("", "NULL", "null", "NaN", "nan", "None", "NA", "N/A", "#N/A", "<NA>", "NaT", r"\N")
_NO_NUMBER = r"^(n/a|na|none|null|nan|-+|#[a-z/0]+[!?])$"
_CAPITALISED = ("True", "TRUE", "False", "FALSE")
_YES = ("1", "+1", "true", "t", "yes", "y")
_NO = ("0", "-1", "false", "f", "no", "n")
_DECORATIONS = (
    (r"\x{2212}", "-"),
    (r"[ '\x{2019}](\d{3})\b", r"\1"),  # thousands, as in 1 234 567
    (r"^\p{Sc} ?| ?\p{Sc}$", ""),  # currency signs
    (r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2"),  # (3) and 3-, as accounts have them
    ("^true$", "1"),
    ("^false$", "0"),
)
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d*)?$"


class BadValue(BadInput):
    """A cell that cannot be parsed. Callers add the column, the file and the line of its `row`."""

    row = 0


def refuse(cells: pa.Array, bad: pa.Array | np.ndarray, problem: str) -> None:
    """Raise if any cell is `bad`, showing the first. `problem` continues a sentence about it."""
    flags = pa.array(bad) if isinstance(bad, np.ndarray) else bad
    if count := flags.true_count:
        row = pc.index(flags, True).as_py()
        others = f" (and {count - 1:,} more like it)" if count > 1 else ""
        error = BadValue(f"{cells[row].as_py()!r:.80}{others} {problem}")
        error.row = row
        raise error


@contextmanager
def in_column(name: str) -> Iterator[None]:
    """Name the column in an error about one of its cells."""
    try:
        yield
    except BadValue as error:
        error.args = (f"column {name!r}: {error}",)
        raise


@cache
def word_array(words: tuple[str | None, ...]) -> pa.Array:
    """Built on first use, because Arrow imports pandas with its first array."""
    return pa.array(words, pa.string())


def plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same cells in one piece, with no dictionary and one type for all text."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.type in (pa.large_string(), pa.string_view(), pa.null()):
        return cells.cast(pa.string())
    return cells


def text(cells: pa.Array) -> pa.Array:
    """Cells as text without surrounding space."""
    cells = plain(cells)
    try:
        spelt = cells if pa.types.is_string(cells.type) else cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        refuse(cells, cells.is_valid(), "is neither one number nor one piece of text")
        return pa.nulls(len(cells), pa.string())
    if _all_digits(spelt):
        return spelt
    trimmed = pc.utf8_trim_whitespace(spelt)
    blank = pc.is_in(trimmed, word_array(_BLANKS))
    return pc.if_else(blank, None, trimmed) if blank.true_count else trimmed


def ids(cells: pa.Array) -> pa.Array:
    """One spelling per id: 7, "7", 7.0 and "7.0" are all "7", and "007" is another."""
    cells = plain(cells)
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.string())
    if pa.types.is_floating(cells.type):
        return _float_ids(cells)
    spelt = text(cells)
    if _all_digits(spelt):
        return spelt
    if pc.match_substring_regex(spelt, r"^-?\d+[.,]\d|\x{a0}").true_count:
        spelt = _respelt(spelt)
    capitalised = pc.is_in(spelt, word_array(_CAPITALISED))
    return (
        pc.if_else(capitalised, pc.ascii_lower(spelt), spelt) if capitalised.true_count else spelt
    )


def numbers(cells: pa.Array) -> pa.Array:
    """Finite float64 values, from numbers, booleans or text with a decimal point or comma."""
    cells = plain(cells)
    if pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
        return cells.cast(pa.float64(), safe=False)
    # A float32 goes through text, so that its 4.1 is at least 4.1.
    parsed = cells if cells.type == pa.float64() else _read_numbers(text(cells))
    refuse(cells, pc.is_inf(parsed), "is not finite; leave the cell blank instead")
    missing = pc.is_nan(parsed)
    return pc.if_else(missing, None, parsed) if missing.true_count else parsed


def yes_no(cells: pa.Array) -> pa.Array:
    """Booleans, from 1/0, 1/-1, true/false or yes/no."""
    cells = plain(cells)
    if pa.types.is_boolean(cells.type):
        return cells
    spelt = pc.ascii_lower(ids(cells))
    answers = _among(spelt, word_array(_YES))
    refuse(
        cells,
        pc.and_not(pc.invert(answers), pc.is_in(spelt, word_array(_NO))),
        "is neither yes nor no; say which events count with `at_least` or `values` in the recipe",
    )
    return answers


def matches(cells: pa.Array, rule: Rule) -> pa.Array:
    """Whether each cell meets the rule. Listed values match in any letter case."""
    if rule.at_least is not None:
        return pc.greater_equal(numbers(cells), rule.at_least)
    if rule.values is not None:
        return _among(_words(cells), _words(word_array(rule.values)))
    return yes_no(cells)


def outcomes(cells: pa.Array, rule: Rule) -> pa.Array:
    """A label column's values in one spelling each: "4", "4.5", "buy"; "1" or "0" for yes or no."""
    if rule.values is not None:
        return _words(cells)
    parsed = yes_no(cells).cast(pa.int8()) if rule.at_least is None else numbers(cells)
    distinct = parsed.dictionary_encode()
    return distinct.dictionary.cast(pa.string()).take(distinct.indices)


def _all_digits(spelt: pa.Array) -> bool:
    return not pc.ascii_is_decimal(spelt).false_count


def _among(spelt: pa.Array, choices: pa.Array) -> pa.Array:
    found = pc.is_in(spelt, choices)
    return pc.if_else(spelt.is_valid(), found, None) if spelt.null_count else found


def _respelt(spelt: pa.Array) -> pa.Array:
    """Undo what spreadsheets and floats do to ids."""
    distinct = spelt.dictionary_encode()
    rounded = pc.match_substring_regex(distinct.dictionary, r"^\d[.,]\d+[eE]\+\d+$")
    refuse(spelt, rounded.take(distinct.indices), "is an id that was rounded; export it as text")
    # Exactly three zeros are left alone, because 1.000 may be a thousand.
    whole = pc.replace_substring_regex(distinct.dictionary, r"^(-?\d+)[.,](00?|0{4,})$", r"\1")
    return pc.replace_substring(whole, "\N{NO-BREAK SPACE}", " ").take(distinct.indices)


def _words(cells: pa.Array) -> pa.Array:
    distinct = ids(cells).dictionary_encode()
    words = pc.utf8_lower(distinct.dictionary)
    return pc.replace_substring_regex(words, r"^(\d+),(\d\d?)$", r"\1.\2").take(distinct.indices)


def _float_ids(cells: pa.Array) -> pa.Array:
    floats = cells.to_numpy(zero_copy_only=False)
    rounded = np.abs(floats) >= 2.0 ** (np.finfo(floats.dtype).nmant + 1)
    refuse(cells, rounded, "is an id that a float has rounded; store ids as text or integers")
    whole = floats == np.floor(floats)
    spelt = pa.array(np.where(whole, floats, 0).astype(np.int64), mask=~whole).cast(pa.string())
    return spelt if (whole | np.isnan(floats)).all() else pc.coalesce(spelt, text(cells))


def _read_numbers(spelt: pa.Array) -> pa.Array:
    try:
        spelt[:64].cast(pa.float64())  # A cast that fails on every row is slow, so try a few.
        return spelt.cast(pa.float64())
    except pa.ArrowInvalid:
        distinct = spelt.dictionary_encode()
    bare = _undecorated(distinct.dictionary)
    pointed, ambiguous = _with_points(bare)
    unread = pc.invert(pc.match_substring_regex(pointed, _NUMBER))
    refuse(spelt, unread.take(distinct.indices), "is not a number; correct it or leave it blank")
    refuse(
        spelt, ambiguous.take(distinct.indices), "has a decimal comma or thousands; drop the comma"
    )
    return pointed.cast(pa.float64()).take(distinct.indices)


def _undecorated(spelt: pa.Array) -> pa.Array:
    spelt = pc.utf8_lower(pc.utf8_normalize(spelt, "NFKC"))
    for pattern, replacement in _DECORATIONS:
        spelt = pc.replace_substring_regex(spelt, pattern, replacement)
    return pc.if_else(pc.match_substring_regex(spelt, _NO_NUMBER), None, spelt)


def _with_points(spelt: pa.Array) -> tuple[pa.Array, pa.Array]:
    """1.234,5 and 1,234.5 as 1234.5, and where no neighbour settles what 1,234 means."""
    english = pc.match_substring_regex(spelt, _GROUPED.format(group=",", point=r"\."))
    decimal_commas = bool(pc.and_not(pc.match_substring(spelt, ","), english).true_count)
    settled = decimal_commas or bool(pc.match_substring_regex(spelt, r"\.|,.*,").true_count)
    if decimal_commas:
        grouped = pc.match_substring_regex(spelt, _GROUPED.format(group=r"\.", point=","))
        spelt = pc.if_else(grouped, pc.replace_substring(spelt, ".", ""), spelt)
    pointed = pc.replace_substring(spelt, ",", "." if decimal_commas else "")
    return pointed, pc.and_not(english, settled)
