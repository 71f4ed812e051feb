from decimal import Decimal

import pyarrow as pa
import pytest

from recsys_core.data import values
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Rule


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([7, None], pa.uint8()),
        pa.array([7.0, float("nan")]),
        pa.array([7.0, None], pa.float32()),
        pa.array(["7", ""]),
        pa.array([" 7.0 ", "NULL"], pa.large_string()),
        pa.array(["7,0", r"\N"], pa.string_view()),
        pa.array(["7.00", "  "]).dictionary_encode(),
        pa.array([b"7", None]),
        pa.array([Decimal("7.00"), None]),
        pa.chunked_array([["7"], ["nan"]]),
        pa.array(["x", "7", ""])[1:],
    ],
)
def test_an_id_has_one_spelling(cells):
    assert values.ids(cells).to_pylist() == ["7", None]


def test_distinct_ids_stay_distinct():
    spelt = ["007", "7", "0", "7.5", "1.000", "1", "1e5", "a", "A", str(2**53), str(2**53 + 1)]
    assert values.ids(pa.array([*spelt, None])).to_pylist() == [*spelt, None]
    assert values.ids(pa.array([2**53 + 1, None])).to_pylist() == [str(2**53 + 1), None]


def test_a_boolean_is_one_id_in_text_and_in_parquet():
    assert values.ids(pa.array(["True", "FALSE"])) == values.ids(pa.array([True, False]))


@pytest.mark.parametrize(
    "cells", [pa.array([2.0**53]), pa.array([2.0**24], pa.float32()), pa.array(["1.23457E+11"])]
)
def test_rounded_ids_are_refused(cells):
    with pytest.raises(BadInput, match="rounded"):
        values.ids(cells)


def test_a_list_is_no_id():
    with pytest.raises(BadInput, match=r"\[1, 2\] is neither"):
        values.ids(pa.array([[1, 2]]))


@pytest.mark.parametrize(
    ("spelt", "expected"),
    [
        (["4.5", "-1e3", "", "n/a", "#DIV/0!"], [4.5, -1000, None, None, None]),
        (["4,5", "1,234", "1.234,5"], [4.5, 1.234, 1234.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1 234 567,5", "\N{MINUS SIGN}2", "3 €"], [1234567.5, -2, 3]),
        (["TRUE", "false", "(3)", "2.5-"], [1, 0, -3, -2.5]),
    ],
)
def test_numbers(spelt, expected):
    assert values.numbers(pa.array(spelt)).to_pylist() == expected


@pytest.mark.parametrize(
    ("spelt", "message"),
    [
        (["1", "1,234"], "'1,234' has a decimal comma or thousands"),
        (["1", "many", "few"], r"'many' \(and 1 more like it\) is not a number"),
        (["1", "inf"], "'inf' is not finite"),
    ],
)
def test_doubtful_numbers_are_refused(spelt, message):
    with pytest.raises(values.BadValue, match=message) as caught:
        values.numbers(pa.array(spelt))
    assert caught.value.row == 1


@pytest.mark.parametrize(
    "answers", [[1, 0], [1, -1], [1.0, 0.0], [True, False], ["Yes", " no"], ["TRUE", "0.0"]]
)
def test_yes_and_no_have_one_outcome(answers):
    cells, rule = pa.array([*answers, None]), Rule(column="clicked")
    assert values.matches(cells, rule).to_pylist() == [True, False, None]
    assert values.outcomes(cells, rule).to_pylist() == ["1", "0", None]


def test_a_rating_is_no_answer():
    with pytest.raises(BadInput, match=r"4 is neither yes nor no.*at_least"):
        values.yes_no(pa.array([1, 4]))


@pytest.mark.parametrize(
    "cells", [pa.array([4.1, 4], pa.float32()), pa.array([4.1, 4]), pa.array(["4,10", "4.0"])]
)
def test_a_threshold_is_exact_in_any_type(cells):
    rule = Rule(column="rating", at_least=4.1)
    assert values.matches(cells, rule).to_pylist() == [True, False]
    assert values.outcomes(cells, rule).to_pylist() == ["4.1", "4"]


def test_listed_values_match_in_any_spelling():
    rule = Rule(column="action", values=["buy", "4"])
    cells = pa.array([" BUY", "4.0", "view", ""])
    assert values.matches(cells, rule).to_pylist() == [True, True, False, None]
