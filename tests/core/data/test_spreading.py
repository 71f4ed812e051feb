import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from recsys_core.data import arranging, pieces
from recsys_core.data.ingest import ingest
from recsys_core.errors import BadInput
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, PREPARED, ROLES, TABLES, random_log
from tests.core.data.reading import files_of


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        yield pool


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", 80)
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 100)


def in_files(folder, log, data):
    for file in range(3):
        logs.write_csv(folder / "log" / f"{file}.csv", log[file::3])
    return logs.recipe_for(folder, None, data | TABLES | {"path": "log"}, features=FEATURES)


@pytest.mark.parametrize("data", [LABELLED | {"window": "3h"}, ROLES, PREPARED])
def test_other_processes_write_the_same_dataset(tmp_path, pool, data):
    recipe = in_files(tmp_path, logs.prepared(random_log()), data)
    here, there = ingest(recipe, tmp_path / "here"), ingest(recipe, tmp_path / "there", pool.map)
    assert here.manifest.parts > 1
    assert files_of(here) == files_of(there)


def test_calls_are_small_name_no_input_and_may_be_repeated_in_any_order(tmp_path):
    def twice_backwards(function, items):
        calls = [pickle.dumps((function, item)) for item in items]
        assert all(len(call) < 10_000 for call in calls)
        (tmp_path / "log").rename(tmp_path / "away")
        results = [f(item) for f, item in map(pickle.loads, (calls * 2)[::-1])]
        (tmp_path / "away").rename(tmp_path / "log")
        return results[::-1][: len(calls)]

    recipe = in_files(tmp_path, random_log(), ROLES)
    expected = files_of(ingest(recipe, tmp_path / "here"))
    assert files_of(ingest(recipe, tmp_path / "there", twice_backwards)) == expected


def test_bad_input_in_another_process_names_its_file(tmp_path, pool):
    log = random_log()
    log[100] |= {"rating": "good"}
    with pytest.raises(BadInput, match=r"1\.csv.*good"):
        ingest(in_files(tmp_path, log, LABELLED), tmp_path / "work", pool.map)
