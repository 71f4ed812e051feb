import numpy as np
import pytest

from recsys_core.data.counters import Counters
from recsys_core.data.ragged import Ragged, offsets_of
from recsys_core.data.segments import Segments
from recsys_core.scoring import batches

COUNTERS = Counters(np.zeros((1, 1, 4), np.float16))
LIMIT = 20_000


def segments_of(rows, events):
    """Each row sees all of its segment's events."""
    rows, events = np.broadcast_arrays(rows, events)
    lengths = events.repeat(rows)[:, None].astype(np.int16)
    own = {"item": np.zeros(rows.sum(), int), "length": lengths, "index": np.arange(rows.sum())}
    history = Ragged({"item": np.zeros(events.sum(), int)}, offsets_of(events))
    return Segments(Ragged(own, offsets_of(rows)), (history,))


@pytest.mark.parametrize(
    ("rows", "events"),
    [(20, [50] * 300), (1, [50] * 3000), (1, [0] * 9000), (1, [2000] + [1] * 9000), ([3], [7])],
    ids=["shared", "unshared", "empty", "one long history", "one segment"],
)
def test_batches_hold_every_row_and_bound_what_takes_memory(rows, events):
    segments = segments_of(rows, events)
    found = list(batches(segments, COUNTERS, LIMIT))
    index = np.concatenate([batch.rows.values["index"] for batch in found])
    assert index.tolist() == list(range(segments.samples))
    for batch in found:
        lengths = batch.slice(0, len(batch) - 1).rows.values["length"]  # the last may overshoot
        assert lengths.sum() < LIMIT
        assert len(lengths) < LIMIT / 8
        assert batch.histories[0].offsets[-2] < LIMIT / 2
        assert len(lengths) * int(lengths.max(initial=0)) < 40 * LIMIT
