from typing import get_args

import pytest

from recsys_core.batching import Batcher
from recsys_core.recipe.modelling import Signal
from tests.core.data import logs
from tests.core.models import forms
from tests.reference import signals as reference

ALL = get_args(Signal)


@pytest.fixture(scope="module", params=["labelled", "positives", "prepared"])
def kind(request, tmp_path_factory):
    """A dataset, and the slots of the item features that its past events have ids in."""
    folder, log = tmp_path_factory.mktemp("log"), logs.prepared(logs.random_log(events=120))
    if request.param == "labelled":
        return forms.rich_dataset(folder), ["feature_0", "feature_1", "feature_4"]
    if request.param == "positives":
        return logs.dataset_of(folder, log, logs.ROLES, history={"max_length": 9}), []
    data = logs.PREPARED | logs.TABLES
    return logs.dataset_of(folder, log, data, features=logs.FEATURES), ["feature_0", "feature_1"]


@pytest.mark.parametrize("signals", [ALL, (), *((name,) for name in ALL)], ids=str)
@pytest.mark.parametrize("split", ["train", "test"])
def test_signals_match_plain_loops(kind, split, signals):
    dataset, slots = kind
    (segments,) = dataset.training(0, 0) if split == "train" else dataset.held_out(split)
    segments = dataset.counters.attach(segments.slice(0, min(12, len(segments))))
    batcher = Batcher(dataset.encoder, signals)
    labels = "labels" in signals and "outcome" in dataset.encoder.codecs

    for row in forms.with_signals(forms.examples(segments), batcher(segments)):
        expected = list(row["counters"]) if "counters" in signals else []
        for history in row["histories"]:
            near, match = reference.recency(row, history), reference.matches(row, history, slots)
            for event, of_time, of_ids in zip(history, near, match, strict=True):
                own = of_time * ("recency" in signals) + of_ids * ("summaries" in signals)
                assert event["signals"] == pytest.approx([*map(float, own)], abs=1e-5)
                assert len(own) == batcher.inputs().pair_signals
            if "summaries" in signals:
                expected += reference.summaries(row, history, slots, labels, "counters" in signals)
        assert row["signals"] == pytest.approx([2 * number for number in expected], abs=2e-5)
        assert len(expected) == batcher.inputs().row_signals


def test_a_rows_own_label_is_in_no_tensor(kind):
    dataset, _ = kind
    (segments,) = dataset.training(0, 0)
    before = Batcher(dataset.encoder, ALL)(segments).rows
    for name in segments.rows.values.keys() & {"label", "outcome", "value"}:
        segments.rows.values[name] = 1 - segments.rows.values[name]
    after = Batcher(dataset.encoder, ALL)(segments).rows
    assert all(before[name].equal(after[name]) for name in after)
