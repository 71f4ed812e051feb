"""Saved models hold these hashes. If one changes, so must the dataset and model formats."""

import numpy as np
import pyarrow as pa
import pytest

from recsys_core.data.hashing import fraction, hash_column, mix
from tests.core.data.logs import LABELLED, PREPARED, dataset_of, prepared, random_log


def test_mix_gives_the_first_output_of_splitmix64():
    assert mix(np.array([0, 1234567])).tolist() == [0xE220A8397B1DCDAF, 6457827717110365317]


@pytest.mark.parametrize(
    ("value", "pinned"),
    [
        ("7", 639464881952108352),
        ("007", 4175678020806771434),
        ("чай", 5199875322716754990),
        (7, 7191089600892374487),
        (1.5, 15481881892811333770),
        (["a", "b"], 12591318665969390938),
    ],
)
def test_hashes_are_pinned(value, pinned):
    assert hash_column(pa.array([None, value]))[1] == pinned


@pytest.mark.parametrize(
    ("data", "pinned"), [(LABELLED, 663106602974629244), (PREPARED, 15165879661912406244)]
)
def test_identities_and_the_order_of_ties_are_pinned(tmp_path, data, pinned):
    (events,) = dataset_of(tmp_path, prepared(random_log(moments=10)), data).parts("events")
    assert mix(*events["identity"].to_numpy()).item() == pinned


def test_a_hash_does_not_depend_on_how_arrow_holds_the_value():
    lists = [["a", "b"], ["b", "a"], [], ["ab"], ["a", "b", ""], ["a\0b"], ["a"]]
    hashes = hash_column(pa.array(lists)).tolist()
    large = pa.array(lists, pa.large_list(pa.large_string()))
    assert len(set(hashes)) == len(lists)
    assert hash_column(pa.chunked_array([large[:3], large[3:]])).tolist() == hashes
    assert hash_column(large[3:]).tolist() == hashes[3:]


def test_fractions_are_even_and_below_one():
    counts, _ = np.histogram(fraction(mix(np.arange(10_000))), 10, (0, 1))
    assert counts == pytest.approx(1000, abs=100)
    assert fraction(np.array([2**64 - 1], np.uint64)) < 1
