"""Swapped histories and attention, on logs where the right answer is known."""

import random

import numpy as np
import pytest

from recsys_core.data.dataset import Dataset
from recsys_core.evaluation import evaluate
from recsys_core.report import swapping
from recsys_core.report.attention import examples
from recsys_core.report.rows import Contender, Rows
from tests.core.data.logs import START
from tests.core.trained import BRIEF, trained
from tests.stored import STORED


def model_of(folder, likes, users=60):
    chance = random.Random(0)
    pairs = [(chance.randrange(users), chance.randrange(20)) for _ in range(3000)]
    log = [
        {"user": user, "item": item, "time": START + at, "rating": 5 if likes(user, item) else 1}
        for at, (user, item) in enumerate(pairs)
    ]
    return trained(folder, log, models=["din"], training=BRIEF | {"epochs": 3}), log


def swap(model):
    rows = evaluate(model.predictor, model.dataset).to_pandas()
    best = Contender("din", "best", rows["score"].to_numpy())
    rows = Rows(rows["label"].to_numpy(), rows["user"].to_numpy(), [best])
    return swapping.swap(model.predictor.scorer, model.dataset, "test", rows, 0.95)


def test_where_only_the_history_tells_a_swap_leaves_chance(tmp_path, monkeypatch):
    model, _ = model_of(tmp_path, lambda user, item: user % 2, users=200)
    monkeypatch.setattr(swapping, "SWAPPED_ROWS", 200)
    found = swap(model)
    assert 150 < found.rows < 250
    assert found.own_auc > 0.99 and found.swapped_auc == pytest.approx(0.5, abs=0.15)
    assert found.gain.low > 0.25


def test_where_only_the_item_tells_a_swap_costs_nothing(tmp_path):
    found = swap(model_of(tmp_path, lambda user, item: item % 2)[0])
    assert (found.rows, found.swapped_auc) == (300, pytest.approx(1, abs=0.01))


def test_one_user_has_nobody_to_swap_with(tmp_path):
    assert swap(model_of(tmp_path, lambda user, item: item % 2, users=1)[0]) is None


def test_attention_is_shown_on_the_users_real_events(tmp_path):
    model, log = model_of(tmp_path, lambda user, item: (user + item) % 2)
    rows = evaluate(model.predictor, model.dataset).to_pandas()
    shown = examples(model.predictor, model.dataset, "test", rows)
    assert len({example.title for example in shown}) == 4
    for example in shown:
        [row] = rows[rows["score"] == example.score].to_dict("records")
        assert (row["label"], example.candidate[0]) == (1, row["item"])
        past = [e for e in log if str(e["user"]) == row["user"] and e["time"] * 10**6 < row["time"]]
        for event in example.events:
            assert event.cells == [str(past[-event.back][name]) for name in ("item", "rating")]
        weights = [event.weight for event in example.events]
        assert weights == sorted(weights, reverse=True) and np.mean(weights) >= 1 / example.length


def test_segments_that_skip_no_events_are_exchanged_too():
    segments = next(Dataset.open(STORED / "format-1" / "dataset").held_out("test"))
    assert "skip" not in segments.rows.values
    swapped, moved = swapping.exchanged(segments)
    np.testing.assert_array_equal(swapped.spans(0), segments.spans(0))
    assert moved.any()
