import numpy as np
import pytest
from scipy.special import expit

from recsys_core.metrics import auc
from recsys_core.promotion import Incumbent, Scored, judge
from recsys_core.recipe.operations import Gate


class Night:
    """Test rows whose true logit is a user's bias plus a match, and models that see it dimly."""

    def __init__(self, seed=0, users=300, each=20):
        self.random = np.random.default_rng(seed)
        self.users = np.repeat(np.arange(users), each)
        self.bias = self.random.normal(size=users)[self.users]
        self.match = self.random.normal(size=len(self.users))
        self.labels = (self.random.random(len(self.users)) < self.model(0)).astype(int)
        self.popularity = self.model(4)

    def model(self, noise, shift=0):
        blur = noise * self.random.normal(size=len(self.users))
        return expit((self.bias + self.match + blur) / (1 + noise**2 / 2) + shift)

    def judge(self, scores, champion=None, newer=True, fair=None, sampled=False, gate=None):
        fair = np.arange(len(scores)) < (len(scores) if fair is None else fair)
        incumbent = None if champion is None else Incumbent(champion, fair, newer)
        challenger = Scored(self.labels, self.users, scores, sampled)
        return judge(challenger, self.popularity, incumbent, gate or Gate())


@pytest.fixture
def night():
    return Night()


def refused(verdict, words):
    return not verdict.promote and words in verdict.reason


def test_a_first_model_must_beat_chance_and_keep_up_with_popularity(night):
    assert night.judge(night.model(1)).promote
    behind, night.popularity = sorted(
        [night.model(2), night.model(2)], key=lambda scores: auc(night.labels, scores)
    )
    assert night.judge(behind).promote
    assert refused(night.judge(1 - night.model(1)), "not above 0.5")
    assert refused(night.judge(np.full(6000, 0.3)), "not above 0.5")
    assert refused(night.judge(night.model(12)), "popularity")


def test_the_floors_hold_against_an_even_worse_champion(night):
    assert refused(night.judge(night.model(12), champion=1 - night.model(0)), "popularity")


def test_newer_data_wins_a_tie_and_the_same_data_does_not(night):
    champion = night.model(0.3)
    assert night.judge(champion, champion, newer=True).promote
    assert refused(night.judge(champion, champion, newer=False), "not clearly better")
    assert night.judge(champion, night.model(1), newer=False).promote


def test_newer_data_may_lose_no_more_than_the_margin(night):
    champion = night.model(0)
    assert refused(night.judge(night.model(0.5), champion), "margin")
    assert night.judge(night.model(0.05), champion).promote


def test_lucky_seeds_are_rarely_promoted():
    nights = [Night(seed, users=100) for seed in range(40)]
    lucky = sum(n.judge(n.model(0.5), n.model(0.5), newer=False).promote for n in nights)
    assert lucky <= 3


def test_a_model_that_ranks_worse_for_each_user_is_refused_whatever_its_auc(night):
    knows_users = expit(night.bias + 1e-3 * night.random.normal(size=6000))
    knows_items = expit(night.match + 1.5 * night.random.normal(size=6000))
    assert refused(night.judge(knows_users, knows_items), "GAUC")


def test_calibration_counts_only_with_real_labels(night):
    champion, shifted = night.model(0), night.model(0, shift=1)
    assert refused(night.judge(shifted, champion), "calibration")
    assert night.judge(shifted, champion, sampled=True).promote


def test_only_fair_rows_are_compared(night):
    remembered = np.where(np.arange(6000) < 3000, night.model(1), night.labels)
    challenger = night.model(0.3)
    assert night.judge(challenger, remembered, fair=3000).promote
    assert not night.judge(challenger, remembered).promote


def test_the_reason_says_what_made_judging_impossible(night):
    good, broken = night.model(0), night.model(0)
    broken[17] = np.nan
    assert refused(night.judge(broken), "NaN")
    assert refused(night.judge(good, broken), "champion's scores are NaN")
    assert refused(night.judge(good, good, fair=0), "no fair rows")
    assert refused(night.judge(good, good, fair=99), "too few fair rows")
    assert refused(night.judge(good, gate=Gate(min_rows=6001)), "too few test rows")
    night.labels[:] = 1
    assert refused(night.judge(good), "one label")
