import pyarrow as pa
import pytest

from recsys_core.data import lists
from recsys_core.errors import BadInput


@pytest.mark.parametrize(
    ("cell", "separator"),
    [
        ("Science Fiction|7", "|"),
        ("Science Fiction | 7.0 |", None),
        ("Science Fiction//7", "//"),
        ('["Science Fiction", "7"]', "|"),
        ("['Science Fiction' '7']", None),
        (["Science Fiction", None, "7"], None),
    ],
)
def test_several_ids(cell, separator):
    parsed = lists.id_lists(pa.array([None, cell]), separator)
    assert parsed.to_pylist() == [None, ["Science Fiction", "7"]]


def test_a_cell_with_no_id_is_null():
    assert lists.id_lists(pa.array(["", "[]", "|"]), None).to_pylist() == [None] * 3
    assert lists.id_lists(pa.array([[], [3]]), None).to_pylist() == [None, ["3"]]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array(["0.5,-2", ""]),
        pa.array(["[ 0.5  -2. ]", None]),
        pa.array(["0.5 -2", None]),
        pa.array([[0.5, -2], None], pa.list_(pa.float32(), 2)),
        pa.array([[9.0], [0.5, -2], []], pa.large_list(pa.float64()))[1:],
    ],
)
def test_vectors(cells):
    parsed = lists.vectors(cells, 2, None)
    assert (parsed.type, parsed.to_pylist()) == (pa.list_(pa.float32()), [[0.5, -2], None])


def test_a_decimal_comma_does_not_split_one_number():
    assert lists.vectors(pa.array(["0,5", ""]), 1, None).to_pylist() == [[0.5], None]


@pytest.mark.parametrize(
    ("cell", "message"), [("1,2,3", "not 2 numbers"), ("1,x", "not a number"), ("1,1e60", "large")]
)
def test_a_bad_vector_names_its_row(cell, message):
    with pytest.raises(BadInput, match=message) as caught:
        lists.vectors(pa.array(["1,2", "3,4", cell]), 2, None)
    assert caught.value.row == 2


def test_the_limit_on_values_in_a_cell():
    assert lists.split(pa.array([[1] * lists.MAX_VALUES]), None).lengths == [lists.MAX_VALUES]
    with pytest.raises(BadInput, match="past the limit"):
        lists.split(pa.array(["1," * lists.MAX_VALUES + "1"]), None)
