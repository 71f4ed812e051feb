import numpy as np
import pytest

from recsys_core.bootstrap import Bootstrap
from recsys_core.metrics import measure


def rows(seed, users=200, each=10):
    random = np.random.default_rng(seed)
    scores = random.random(users * each).round(2).clip(0.01, 0.99)  # with ties
    labels = (random.random(len(scores)) < scores).astype(int)
    return labels, scores, np.repeat(np.arange(users), each).astype(str)


@pytest.mark.parametrize("metric", ["auc", "gauc", "logloss", "ece"])
def test_the_value_is_the_metric_itself(metric):
    labels, scores, users = rows(0)
    estimate = Bootstrap(labels, users).estimate(metric, scores)
    assert estimate.value == pytest.approx(getattr(measure(labels, scores, users), metric))
    assert estimate.low < estimate.high


def test_intervals_cover_the_truth_as_often_as_they_claim():
    labels, scores, users = rows(0, users=20_000)
    truth = measure(labels, scores, users).auc
    covered = 0
    for seed in range(1, 101):
        labels, scores, users = rows(seed, users=60)
        estimate = Bootstrap(labels, users, 0.8, resamples=100).estimate("auc", scores)
        covered += estimate.low <= truth <= estimate.high
    assert 68 <= covered <= 90


def test_repeating_each_users_rows_adds_no_certainty():
    labels, scores, users = rows(0)
    once = Bootstrap(labels, users).estimate("auc", scores)
    often = Bootstrap(labels.repeat(5), users.repeat(5)).estimate("auc", scores.repeat(5))
    assert often == pytest.approx(once)


def test_rows_are_drawn_where_users_are_few_or_absent():
    labels, scores, _ = rows(0)
    absent = Bootstrap(labels, None).estimate("auc", scores)
    assert Bootstrap(labels, np.zeros(len(labels))).estimate("auc", scores) == absent
    assert absent.low < absent.value < absent.high
    assert np.isnan(Bootstrap(labels, None).estimate("gauc", scores)).all()


def test_differences_are_paired():
    labels, scores, users = rows(0)
    bootstrap = Bootstrap(labels, users)
    assert bootstrap.difference("auc", scores, scores / 2) == (0, 0, 0)
    slight = bootstrap.difference("auc", scores + 0.005 * labels, scores)
    alone = bootstrap.estimate("auc", scores)
    assert 0 < slight.low < slight.value < (alone.high - alone.low) / 4
