"""The gate, on really trained models."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

from recsys_core import training
from recsys_core.assessment import Assessment
from recsys_core.data.dataset import Dataset
from recsys_core.data.unparsing import raw_rows
from recsys_core.errors import BadInput
from recsys_core.metrics import auc
from recsys_core.predictor import Predictor
from recsys_core.workspace import Workspace
from tasks import register
from tests.shop import Shop

pytestmark = pytest.mark.usefixtures("prefect", "store")

DAMAGES = {
    "scrambled": lambda name, w: np.random.default_rng(0).permuted(w) if w.ndim == 2 else w,
    "inverted": lambda name, w: -w if name == "calibration" else w,
    "overconfident": lambda name, w: 4 * w if name == "calibration" else w,
    "diverged": lambda name, w: np.nan * w if name == "calibration" else w,
}


def damage(model_path, kind):
    weights = load_file(file := model_path / "weights.safetensors")
    save_file({name: DAMAGES[kind](name, w) for name, w in weights.items()}, file)


def retrain_damaged(shop, kind):
    real = training.train

    def train(*arguments):
        damage((fit := real(*arguments)).model_path, kind)
        return fit

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "train", train)
        return shop.retrain()


@pytest.mark.slow
def test_a_month_of_nights_keeps_the_champion_fresh_and_sound(tmp_path, registry):
    shop, promoted = Shop(tmp_path, events=40_000, night=30), [30]
    shop.retrain()
    damaged = dict(zip(range(33, 61, 4), 2 * [*DAMAGES], strict=False))
    for night in range(31, 61):
        shop.publish(night)
        outcome = retrain_damaged(shop, damaged[night]) if night in damaged else shop.retrain()
        if outcome.decision == "promoted":
            promoted.append(night)
            champion = outcome.version
    assert not damaged.keys() & promoted
    assert np.diff([*promoted, 61]).max() <= 4
    assert (registry.champion().version, len(registry.versions())) == (champion, 31)
    assert len(list(Workspace.of("shop").runs.iterdir())) == 7


def test_no_damaged_challenger_gets_through(shop, registry):
    shop.retrain()
    for night, kind in enumerate(DAMAGES, 41):
        shop.publish(night)
        assert retrain_damaged(shop, kind).decision == "rejected"
    assert registry.champion().version == 1
    assert "NaN" in registry.versions()[-1].reason


def test_the_champion_is_scored_again_by_its_own_recipe(shop):
    first = shop.retrain("history.max_length=5").models["din"].predictions.with_name("model")
    shop.publish(50)
    outcome = shop.retrain("features={}", "data.items=null")
    rows = raw_rows(Dataset.open(outcome.dataset.path), "test", outcome.dataset.rows["test"])
    scores = Predictor.load(first).predict(rows)["score"].to_numpy()
    labels = pd.read_parquet(outcome.models["din"].predictions)["label"].to_numpy()
    assert f"champion's {auc(labels, scores):.4f} on {len(rows):,} fair rows" in outcome.reason


def test_rows_that_the_champion_has_seen_are_left_out(shop):
    first = shop.retrain()
    longer_test = shop.retrain("split.test=0.3")
    assert longer_test.dataset.rows["test"] > 2 * first.dataset.rows["test"]
    assert f"on {first.dataset.rows['test']:,} fair rows" in longer_test.reason


def test_without_times_seen_rows_are_known_by_their_hash(shop):
    def prepared(log):
        past = log.groupby("user")["item"].shift(fill_value=0).astype(str)
        return log.assign(past=past).drop(columns="time")

    samples = "data.time=null", "data.history=past", "gate.confidence=0.999"
    shop.publish(40, prepared)
    assert shop.retrain(*samples).decision == "promoted"
    shop.publish(40, lambda log: prepared(log).iloc[::-1])
    assert "no fair rows" in shop.retrain(*samples).reason
    shop.publish(60, prepared)
    assert "Trained on newer data" in shop.retrain(*samples, "gate.margin=1").reason


def test_a_broken_log_stops_the_run_before_training(shop, registry):
    shop.retrain()
    for reason, night, change in [
        ("events fell", 50, lambda log: log.iloc[::3]),
        ("label rate", 50, lambda log: log.assign(clicked=log["clicked"] * (log["time"] % 3 == 0))),
        ("backwards", 35, lambda log: log),
        ("no column 'clicked'", 50, lambda log: log.drop(columns="clicked")),
    ]:
        shop.publish(night, change)
        with pytest.raises(BadInput, match=reason):
            shop.retrain()
    assert len(registry.versions()) == len(list(Workspace.of("shop").runs.iterdir())) == 1

    shop.publish(50, lambda log: log.iloc[::2])
    assert shop.retrain().drift == ["the number of events fell from 8,000 to 5,000"]
    shop.publish(30)
    assert shop.retrain("gate.ignore_champion=true").decision == "promoted"


def test_a_model_that_scores_differently_once_logged_is_not_registered(shop, registry, monkeypatch):
    real = register.log_model

    def corrupting(run_id, name, model_path, *rest):
        damage(model_path, "overconfident")
        return real(run_id, name, model_path, *rest)

    monkeypatch.setattr(register, "log_model", corrupting)
    with pytest.raises(RuntimeError, match="other scores"):
        shop.retrain()
    assert registry.versions() == []


def test_a_rollback_stands_even_in_the_middle_of_a_comparison(shop, registry, monkeypatch):
    shop.retrain()
    shop.publish(50)
    assert shop.retrain().decision == "promoted"
    registry.roll_back()
    assert (shop.retrain().decision, registry.champion().version) == ("unchanged", 1)

    shop.publish(55)
    assert shop.retrain().decision == "promoted"
    real, rivals = Assessment.verdict, []

    def interrupted(assessment, name, model_path, champion):
        if not rivals:
            registry.roll_back()
        rivals.append(champion)
        return real(assessment, name, model_path, champion)

    monkeypatch.setattr(Assessment, "verdict", interrupted)
    shop.publish(60)
    shop.retrain()
    assert len(set(rivals)) == 2
    assert [v.previous_champion for v in registry.versions()] == [None, 1, 1, 1]
