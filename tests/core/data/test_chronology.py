import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_core.data import pieces
from recsys_core.data.chronology import Chronology


@pytest.mark.parametrize("span", [1, 20, 2**61])
def test_ranks_are_those_of_one_sorted_array(tmp_path, monkeypatch, span):
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 25)
    times = np.random.default_rng(0).integers(-span, span, 100)
    pq.write_table(pa.table({"time": times}), tmp_path / "log", row_group_size=10)
    found = Chronology.of(pieces.pieces_of([tmp_path / "log"] * 2), True, tmp_path, map)
    times = np.sort(times.repeat(2))

    assert len(found.paths) == 10
    for start, stop in (-(10**30), 10**30), (times[30], times[150]), (times[150], times[30]):
        stretch = found.since(int(start)).before(int(stop))
        expected = [time for time in times.tolist() if start <= time < stop]
        assert stretch.at(np.arange(len(stretch))).tolist() == expected
