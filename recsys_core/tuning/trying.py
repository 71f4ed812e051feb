"""Proposing a trial with Optuna, and training it.

A proposal follows from the finished trials, its number and the seed, and is written down. A trial
that was killed is therefore taken up again, from its last epoch.
"""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from recsys_core.card import Point, Progress
from recsys_core.data.dataset import Dataset
from recsys_core.recipe import Recipe
from recsys_core.training import train
from recsys_core.tuning import space
from recsys_core.tuning.search import Search, Trial

_RANDOM_TRIALS = 6
_UNPRUNED_TRIALS, _FIRST_PRUNED_EPOCH = 3, 2

optuna.logging.set_verbosity(optuna.logging.WARNING)


def propose(search: Search, count: int) -> list[Trial]:
    """The next trials, which can run side by side."""
    done = len(search.trials())
    for number in range(done + len(search.unfinished()), done + count):
        search.record(_proposal(search, number + 1))
    return search.unfinished()[:count]


def _proposal(search: Search, number: int) -> Trial:
    """The first trials are the recipe's models as they stand."""
    recipe = search.recipe
    if number <= len(recipe.models):
        model = recipe.models[number - 1]
        factors = dict.fromkeys(space.tunable(recipe, model), 1.0)
    else:
        asked = _study(search, number).ask({"model": _models(recipe)})
        model = next(model for model in recipe.models if model.name == asked.params["model"])
        ranges = {key: _factor(key) for key in space.tunable(recipe, model)}
        factors = {k: asked.suggest_float(k, r.low, r.high, log=True) for k, r in ranges.items()}
    values = space.settings(recipe, model, factors)
    return Trial(number=number, model=model.name, factors=factors, settings=values)


def attempt(search: Search, trial: Trial, observe: Callable[[Progress], None]) -> Trial:
    """Train until it ends, diverges, or falls behind the median of the earlier trials."""
    recipe = space.applied(search.recipe, trial.model, trial.settings)
    asked, started = _study(search, trial.number).ask(), time.monotonic()
    curve: list[Point] = []

    def watch(progress: Progress) -> None:
        observe(progress)
        if point := progress.finished:
            curve.append(point)
            asked.report(point.valid_auc, point.epoch)
            if trial.number > len(search.recipe.models) and asked.should_prune():
                raise optuna.TrialPruned

    result: dict[str, Any]
    try:
        dataset, folder = Dataset.open(search.dataset), _workplace(search, trial)
        fit = train(dataset, recipe, recipe.models[0], folder, observe=watch)
        result = {"state": "complete", "curve": fit.curve}
    except optuna.TrialPruned:
        result = {"state": "pruned", "curve": tuple(curve)}
    except FloatingPointError:
        result = {"state": "diverged"}
    shutil.rmtree(folder, ignore_errors=True)
    return trial.model_copy(update=result | {"seconds": time.monotonic() - started})


def _workplace(search: Search, trial: Trial) -> Path:
    """The trial's folder. A checkpoint that an abandoned search left behind is deleted."""
    for other in search.folder.parent.glob("*/trial-*"):
        if other.parent != search.folder:
            shutil.rmtree(other, ignore_errors=True)  # a trial beside this one may be at it too
    return search.folder / f"trial-{trial.number}"


def _study(search: Search, number: int) -> optuna.Study:
    done = search.trials()
    seed = (search.recipe.training.seed * 100_003 + number - 1) % 2**32
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
        pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS, _FIRST_PRUNED_EPOCH),
    )
    study.add_trials(_frozen(search.recipe, trial) for trial in done)
    return study


def _frozen(recipe: Recipe, trial: Trial) -> FrozenTrial:
    """One that diverged counts as pruned at once, which steers the search away from it."""
    ranges: dict[str, BaseDistribution] = {key: _factor(key) for key in trial.factors}
    return create_trial(
        state=TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED,
        value=trial.valid_auc,
        params={"model": trial.model, **trial.factors},
        distributions={"model": _models(recipe), **ranges},
        intermediate_values={point.epoch: point.valid_auc for point in trial.curve},
    )


def _models(recipe: Recipe) -> CategoricalDistribution:
    return CategoricalDistribution([model.name for model in recipe.models])


def _factor(key: str) -> FloatDistribution:
    return FloatDistribution(1 / space.REACH[key], space.REACH[key], log=True)
