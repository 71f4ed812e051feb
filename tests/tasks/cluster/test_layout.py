import pytest

from recsys_core.errors import BadInput
from tasks.cluster.layout import Layout

PLAIN, SMALL, IDLE, CARDS = {"CPU": 8.0}, {"CPU": 2.0}, {}, {"CPU": 8.0, "GPU": 2.0}


@pytest.mark.parametrize(
    ("nodes", "workers", "device", "expected"),
    [
        ([PLAIN, PLAIN, IDLE], None, "auto", Layout(2, 8, 0)),
        ([PLAIN, SMALL], None, "auto", Layout(2, 4, 0)),
        ([PLAIN, PLAIN], 5, "auto", Layout(5, 2, 0)),
        ([SMALL], 5, "auto", Layout(2, 1, 0)),
        ([PLAIN, CARDS, CARDS], None, "auto", Layout(4, 4, 1)),
        ([PLAIN, CARDS], 9, "cuda", Layout(2, 4, 1)),
        ([PLAIN, CARDS], None, "cpu", Layout(2, 8, 0)),
    ],
)
def test_workers_get_equal_shares_that_fit(nodes, workers, device, expected):
    assert Layout.of(nodes, workers, device) == expected


@pytest.mark.parametrize(
    ("nodes", "device", "message"),
    [([IDLE], "auto", "no node offers a CPU"), ([PLAIN], "cuda", "training.device")],
)
def test_a_cluster_without_the_means_is_refused(nodes, device, message):
    with pytest.raises(BadInput, match=message):
        Layout.of(nodes, None, device)
