import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from recsys_core.report import comparison
from recsys_core.report.comparison import compare
from recsys_core.report.plots import roc_points
from recsys_core.report.rows import Contender, Rows


def rows_of(count, users):
    """Users differ in how well they can be predicted, so that rows are not independent."""
    random = np.random.default_rng(0)
    user, labels = random.integers(users, size=count), random.integers(2, size=count)
    signal = labels * random.normal(1, 1, users)[user]
    scores = 1 / (1 + np.exp(-(signal * [[1], [0.5], [0.2]] + random.normal(size=(3, count)))))
    names = [("din", "best"), ("trees", "baseline"), ("popularity", "baseline")]
    return Rows(labels, user, [Contender(*n, s) for n, s in zip(names, scores, strict=True)])


def test_relaimpr_and_leads_are_counted_from_the_better_baseline():
    rows = rows_of(2000, 100)
    din, trees, popularity = (roc_auc_score(rows.labels, c.scores) for c in rows.contenders)
    found = compare(rows, None, 0.95)
    assert (found.base, found.resampled) == ("trees", 2000)
    assert found.standings[0].improvement == pytest.approx((din - 0.5) / (trees - 0.5) - 1)
    assert found.standings[0].lead is None
    lead = found.standings[2].lead
    assert 0 < lead.low < lead.value == pytest.approx(din - popularity)


def test_intervals_from_a_sample_are_as_wide_as_those_from_all_rows(monkeypatch):
    rows = rows_of(12_000, 1000)
    rows = Rows(rows.labels, rows.users, rows.contenders[:2])
    whole = compare(rows, None, 0.95)
    monkeypatch.setattr(comparison, "RESAMPLED_ROWS", 3000)
    sampled = compare(rows, None, 0.95)
    assert sampled.resampled == pytest.approx(3000, rel=0.2)
    for ours, theirs in zip(sampled.standings, whole.standings, strict=True):
        for metric in "auc", "gauc", "logloss":
            a, b = ours.figures[metric], theirs.figures[metric]
            assert a.value == b.value
            assert a.high - a.low == pytest.approx(b.high - b.low, rel=0.25)


def test_the_area_under_the_drawn_roc_is_the_auc_with_ties_too():
    rows = rows_of(5000, 100)
    for scores in rows.best.scores, rows.best.scores.round(1):
        x, y = roc_points(rows.labels, scores)
        assert np.trapezoid(y, x) == pytest.approx(roc_auc_score(rows.labels, scores), abs=1e-3)
