"""What the models find in simulated logs, and that they find nothing where there is nothing."""

import json

import numpy as np
import pandas as pd
import pytest

from recsys_core.baselines import baselines
from recsys_core.data.ingest import ingest
from recsys_core.data.simulator import Signal, simulate
from recsys_core.evaluation import evaluate
from recsys_core.metrics import auc
from recsys_core.predictor import Predictor
from recsys_core.recipe import load_recipe
from recsys_core.training import train
from tests.core.data import logs

KINDS = "pooling", "din", "dien"
SMALL = {"embedding_size": 8, "feature_size": 8}
PAPERS = {"signals": [], "product": False, "contrastive": 0, "mini_batch_l2": 0, "id_dropout": 0}
DICE = {"activation": "dice", "attention_activation": "dice", "attention": "mlp"}
ORDER_ALONE = Signal(interest=0, brand=0, quality=0)


def recipe_with(path, models, *overrides):
    models = json.dumps([SMALL | {"name": f"m{n}"} | model for n, model in enumerate(models)])
    return load_recipe(path, [f"models={models}", "split.test=0.2", *overrides])


def aucs(recipe, folder):
    """The test AUC of each model in turn, then of popularity and of the trees."""
    dataset = ingest(recipe, folder)
    scores = []
    for model in recipe.models:
        fit = train(dataset, recipe, model, folder / model.name)
        scores.append(evaluate(Predictor.load(fit.model_path), dataset)["score"].to_numpy())
    labels = dataset.held_out_rows("test")["label"].to_numpy()
    return [auc(labels, some) for some in (*scores, *baselines(dataset).values())]


def contest(folder, kinds, options, signal, events, *overrides):
    simulation = simulate(folder, events, signal=signal)
    models = [{"kind": kind} | options for kind in kinds]
    return *aucs(recipe_with(simulation.recipe, models, *overrides), folder), simulation.best_auc


@pytest.mark.parametrize("options", [PAPERS, {}], ids=["papers", "defaults"])
def test_din_beats_pooling(tmp_path, options):
    # The paper's DIN sits on a plateau for some epochs before its attention finds the brands.
    overrides = "training.epochs=12", "training.patience=12", "history.max_length=20"
    found = contest(tmp_path, KINDS[:2], options, Signal(), 30_000, *overrides)
    pooling, din, popularity, trees, best = found
    assert pooling + 0.02 < din < best
    assert 0.53 < popularity < trees < best


def test_dien_beats_din_where_order_carries_the_signal(tmp_path):
    """By default DIN reads positions too, so only the paper's form is blind to order."""
    overrides = "training.epochs=6", "history.max_length=10"
    din, dien, _, _, best = contest(tmp_path, KINDS[1:], PAPERS, ORDER_ALONE, 12_000, *overrides)
    assert din + 0.05 < dien < best + 0.025


def shuffled(folder, by, seed=0):
    path = simulate(folder, 10_000, seed).recipe
    (file,) = (folder / "log").iterdir()
    log = pd.read_parquet(file)
    log.assign(clicked=np.random.default_rng(seed).permutation(log["clicked"])).to_parquet(file)
    models = [{"kind": kind} | options for kind in KINDS for options in ({}, DICE)]
    overrides = "training.epochs=2", "split.test=0.4", f"split.by={by}", "history.max_length=8"
    return aucs(recipe_with(path, models, *overrides), folder)


@pytest.mark.parametrize("by", ["time", "user"])
def test_shuffled_labels_teach_nothing(tmp_path, by):
    assert shuffled(tmp_path, by) == pytest.approx([0.5] * 8, abs=0.03)  # 3.3 standard errors


def structureless(folder, by, items, seed=0):
    log = logs.random_log(seed, events=8000, users=2000, items=items, moments=100_000)
    logs.recipe_for(folder, log, logs.ROLES, split={"by": by})
    models = [{"kind": "din"}, {"kind": "dien"}]
    overrides = "training.epochs=2", "split.test=0.25", "history.max_length=8"
    return aucs(recipe_with(folder / "recipe.yaml", models, *overrides), folder)


@pytest.mark.parametrize(("by", "items"), [("time", 50), ("time", 4000), ("last", 4000)])
def test_sampled_negatives_give_nothing_away(tmp_path, by, items):
    assert structureless(tmp_path, by, items) == pytest.approx([0.5] * 4, abs=0.03)
