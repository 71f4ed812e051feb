import re
import shutil
from pathlib import Path

import pytest

from recsys_core.data.ingest import ingest
from recsys_core.errors import BadInput
from recsys_core.recipe import load_recipe
from recsys_core.tuning import space, trying
from recsys_core.tuning.search import Budget, Search
from tests.core.data.logs import random_log, recipe_for
from tests.core.trained import BRIEF

LOG = sorted(random_log(moments=10_000), key=lambda event: event["time"])


def search_of(folder, log=LOG, **training):
    settings = BRIEF | {"epochs": 3, "patience": 3} | training
    recipe = recipe_for(folder, log, models=["din", "pooling"], training=settings)
    return Search.open(recipe, ingest(recipe, folder).path, folder / "searches" / "one")


def run(search, trials, observe=lambda progress: None, at_once=1):
    while count := Budget.of(trials, None).allows(search.trials(), at_once):
        for trial in trying.propose(search, count):
            search.record(trying.attempt(search, trial, observe))
    return [(t.model, t.settings, t.state, t.valid_auc) for t in search.trials()]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    search = search_of(tmp_path_factory.mktemp("search"))
    return search, run(search, 9)


def test_it_starts_from_the_recipe_and_prunes_what_falls_behind(finished):
    search, _ = finished
    trials = search.trials()
    for model, trial in zip(search.recipe.models, trials, strict=False):
        tried = space.applied(search.recipe, trial.model, trial.settings)
        assert (tried.models, tried.training) == ((model,), search.recipe.training)
    assert len({repr(trial.settings) for trial in trials[1:]}) == 8
    assert min(len(trial.curve) for trial in trials if trial.state == "pruned") == 2
    assert search.best().valid_auc == max(trial.valid_auc for trial in trials)
    assert [path.name for path in search.folder.iterdir()] == ["trials.json"]


def test_the_test_rows_play_no_part(tmp_path, finished):
    flipped = LOG[:-25] + [event | {"rating": 6 - event["rating"]} for event in LOG[-25:]]
    search = search_of(tmp_path, flipped)
    for name in "test", "test-rows":
        shutil.rmtree(search.dataset / name)
    assert run(search, 4) == finished[1][:4]


def test_an_interrupted_search_loses_no_epoch_and_ends_the_same(tmp_path, finished):
    epochs = []

    def observe(progress):
        if progress.finished:
            epochs.append(progress.epoch)
            if len(epochs) == 7:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(search_of(tmp_path), 4, observe)
    assert run(search_of(tmp_path), 4, observe) == finished[1][:4]
    assert epochs[:9] == [1, 2, 3] * 3


def test_trials_side_by_side_differ_and_outlast_a_change_in_their_number(tmp_path, finished):
    shutil.copytree(finished[0].folder, folder := tmp_path / "search")
    search = Search.open(finished[0].recipe, finished[0].dataset, folder)
    proposed = trying.propose(search, 3)
    assert [trial.number for trial in proposed] == [10, 11, 12]
    assert len({repr(trial.settings) for trial in proposed}) == 3

    search.record(trying.attempt(search, proposed[0], lambda progress: None))
    assert trying.propose(search, 1) == proposed[1:2]
    assert [row[1] for row in run(search, 12, at_once=4)[9:]] == [t.settings for t in proposed]


def test_a_trial_that_diverges_is_recorded_and_the_search_goes_on(tmp_path):
    search = search_of(tmp_path, learning_rate=1e30, embedding_rate=1e30)
    assert {state for _, _, state, _ in run(search, 3)} == {"diverged"}
    with pytest.raises(BadInput, match=r"training\.learning_rate"):
        search.best()


def test_a_budget_counts_the_whole_search(finished):
    done = [trial.model_copy(update={"seconds": 20}) for trial in finished[0].trials()[:3]]
    budgets = [(3, None), (4, None), (None, 1), (None, 1.1), (3, 5), (4, 1), (None, None)]
    allowed = [Budget.of(*budget).allows(done, 2) for budget in budgets]
    assert allowed == [0, 1, 0, 2, 0, 0, 2]
    for wrong in (0, None), (None, -1), (None, float("nan")):
        with pytest.raises(BadInput, match="above 0"):
            Budget.of(*wrong)


@pytest.mark.parametrize("sizes", ["1", "4096"])
def test_every_corner_of_the_space_is_a_valid_recipe_and_zero_stays_off(tmp_path, sizes):
    recipe_for(tmp_path, None)
    model = f"{{kind: dien, embedding_size: {sizes}, tower: [{sizes}], id_dropout: 0.5}}"
    overrides = [f"models=[{model}]", "models.0.mini_batch_l2=0"]
    recipe = load_recipe(tmp_path / "recipe.yaml", overrides)
    keys = space.tunable(recipe, recipe.models[0])
    assert set(space.REACH) - set(keys) == {"model.mini_batch_l2"}
    for power in -1, 1:
        values = space.settings(
            recipe, recipe.models[0], {k: space.REACH[k] ** power for k in keys}
        )
        rate = space.applied(recipe, "dien", values).training.learning_rate
        assert rate == pytest.approx(recipe.training.learning_rate * 4**power, rel=0.05)


def test_the_manual_lists_the_space():
    manual = (Path(__file__).parents[3] / "docs" / "comparing.md").read_text("utf-8")
    listed = re.findall(r"^\| `([\w.]+)` \| (\d+) \|$", manual, re.MULTILINE)
    assert {key: int(reach) for key, reach in listed} == space.REACH
