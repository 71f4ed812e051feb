import pyarrow as pa
import pytest

from recsys_core.data.parsing import parse_columns
from recsys_core.data.schema import Column, Schema
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Feature


def prepared(kind="sparse", separator=None, history_separator=None):
    feature = Feature(kind=kind, separator=separator, history="past_genre")
    genre = Column(name="genre", slot="feature_0", side="item", origin="log", feature=feature)
    return Schema(
        user=None,
        item="movieId",
        time=None,
        clock=None,
        label=None,
        history=("past",),
        history_separator=history_separator,
        sequences={},
        columns=(genre,),
    )


def history(items, genres, schema=None):
    raw = pa.table({"past": [items], "past_genre": [genres]})
    (events,) = parse_columns(raw, schema or prepared(), ["history_0"])["history_0"].to_pylist()
    return [tuple(event.values()) for event in events]


def test_columns_match_in_any_case_and_only_the_wanted_are_needed():
    parsed = parse_columns(pa.table({" MOVIE ID": [7.0, None]}), prepared(), ["item", "label"])
    assert parsed.to_pydict() == {"item": ["7", None], "label": [1, 1]}


def test_a_missing_column_has_a_suggestion():
    with pytest.raises(BadInput, match=r"no column 'movieId' \(did you mean 'moveId'\?\)"):
        parse_columns(pa.table({"moveId": [7]}), prepared(), ["item"])


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(BadInput, match="2 columns are called 'movieId'"):
        parse_columns(pa.table({"MOVIEID": [7], "movieid": [8]}), prepared(), ["item"])


@pytest.mark.parametrize(
    ("items", "genres"),
    [
        ("5,6", "0,b"),
        ("5 6 0 0", "0 b 0 0"),
        ("0|0|5|6", "0|0|0|b"),
        ("[5, 6, 0]", "['0', 'b', '']"),
        ([None, 5, 6, 0], [None, "0", "b", "0"]),
    ],
)
def test_padding_goes_from_either_side(items, genres):
    assert history(items, genres) == [("5", "0"), ("6", "b")]


def test_a_zero_between_ids_is_an_id():
    assert history("0,5,0,6,0", "a,b,c") == [("5", "a"), ("0", "b"), ("6", "c")]


@pytest.mark.parametrize("empty", ["", None, "0,0", [], "[]"])
def test_an_empty_history(empty):
    assert history(empty, empty) == []


def test_a_parallel_history_may_hold_lists_or_numbers():
    assert history("5,6", "a|b,c", prepared("multi", "|")) == [("5", ["a", "b"]), ("6", ["c"])]
    assert history([5, 6], [0.0, 1.5], prepared("dense")) == [("5", [0]), ("6", [1.5])]


def test_a_history_separator_keeps_ids_with_spaces_whole():
    assert history("a b", "c, d", prepared(history_separator="^")) == [("a b", "c, d")]


def test_parallel_histories_must_be_equally_long():
    with pytest.raises(BadInput, match="column 'past_genre': 'a,b,c' is not as long"):
        history("5,6", "a,b,c")
