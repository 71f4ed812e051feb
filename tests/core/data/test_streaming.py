import pytest

from recsys_core.data import arranging
from recsys_core.data.streaming import even_batches
from tests.core.data import logs


@pytest.mark.parametrize("per_part", [7, 60, 1000])
def test_batches_hold_every_row_in_order_and_only_the_last_is_short(
    tmp_path, monkeypatch, per_part
):
    def rows(pieces):
        return [row for some in pieces for row in logs.unpacked(some, {"item": {}})]

    monkeypatch.setattr(arranging, "EVENTS_PER_PART", per_part)
    dataset = logs.dataset_of(tmp_path, logs.random_log(users=60), history={"group_size": 3})
    parts = list(dataset.training(0, 1))
    batches = list(even_batches(parts, 25))
    assert rows(batches) == rows(parts)
    assert all(abs(batch.samples - 25) < 3 for batch in batches[:-1])
