import math

import numpy as np
import pytest
from sklearn.metrics import log_loss

from recsys_core import metrics
from tests.reference import metrics as reference


@pytest.mark.parametrize("seed", range(30))
def test_auc_and_gauc_equal_a_count_over_pairs_in_any_order(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([1, 2, 7, 80])
    labels = (random.random(rows) < random.random()).astype(np.int8)
    scores = random.integers(random.choice([1, 3, 1000]), size=rows) / 1000
    users = random.choice(np.array(["a", "b", "c", "d", None]), rows)
    expected = reference.auc(labels, scores), reference.gauc(labels, scores, users)
    for order in np.arange(rows), labels.argsort(), labels.argsort()[::-1]:
        found = metrics.measure(labels[order], scores[order], users[order])
        assert (found.auc, found.gauc) == pytest.approx(expected, nan_ok=True)


def test_narrow_labels_do_not_overflow_on_many_rows():
    labels = (np.arange(200_000) % 2).astype(np.int8)
    assert metrics.auc(labels, np.arange(200_000, dtype=np.float32)) == pytest.approx(0.500005)


def test_what_is_undefined_is_nan():
    labels = np.array([0, 1])
    assert math.isnan(metrics.auc(labels, np.array([0.5, np.nan])))
    assert math.isnan(metrics.auc(labels[:0], np.zeros(0)))
    assert math.isnan(metrics.gauc(labels, np.array([0.1, 0.9]), None))


def test_log_loss_is_finite_for_a_sure_mistake():
    labels, scores = np.array([1, 0, 1, 0]), np.array([0.9, 0.2, 0.4, 0.7], np.float32)
    assert metrics.log_loss(labels, scores) == pytest.approx(log_loss(labels, scores))
    assert 10 < metrics.log_loss(labels, 1 - labels.astype(np.float32)) < 20


def test_calibration_error_is_the_mean_gap_over_deciles():
    random = np.random.default_rng(0)
    scores = random.random(1000) ** 3
    labels = (random.random(1000) < 0.3).astype(np.int8)
    deciles = np.split(scores.argsort(), 10)
    expected = np.mean([abs(scores[rows].mean() - labels[rows].mean()) for rows in deciles])
    assert metrics.calibration_error(labels, scores) == pytest.approx(expected)
    assert metrics.calibration_error(labels, np.full(1000, labels.mean())) == pytest.approx(0)


def test_relative_improvement_counts_from_chance():
    assert metrics.relative_improvement(0.8, 0.7) == pytest.approx(0.5)
    assert math.isnan(metrics.relative_improvement(0.8, 0.5))
