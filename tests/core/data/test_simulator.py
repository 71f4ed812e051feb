import pandas as pd
import pytest

from recsys_core.data import simulator
from recsys_core.data.simulator import Signal, simulate
from recsys_core.data.surveying import survey
from recsys_core.errors import BadInput
from recsys_core.metrics import auc
from recsys_core.recipe import load_recipe


def log_of(folder):
    log = pd.read_parquet(folder / "log").merge(pd.read_parquet(folder / "items.parquet"))
    return log.sort_values(["user", "time"], ignore_index=True)


@pytest.mark.parametrize("events", [100, 2001, 2500])
def test_it_writes_the_events_asked_for_and_their_recipe(tmp_path, monkeypatch, events):
    monkeypatch.setattr(simulator, "_EVENTS_PER_FILE", 1000)
    overview = survey(load_recipe(simulate(tmp_path, events).recipe))
    users = [set(pd.read_parquet(file)["user"]) for file in (tmp_path / "log").iterdir()]
    assert overview.events == len(log_of(tmp_path)) == events
    assert overview.users == sum(map(len, users))


def test_it_takes_a_number_of_users_and_of_items(tmp_path, monkeypatch):
    monkeypatch.setattr(simulator, "_EVENTS_PER_FILE", 1000)
    overview = survey(load_recipe(simulate(tmp_path, 2500, users=7, items=48).recipe))
    assert (overview.events, overview.users, overview.items) == (2500, 7, 48)
    with pytest.raises(BadInput, match="501 users"):
        simulate(tmp_path / "new", 500, users=501)


def test_a_seed_repeats(tmp_path):
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        simulate(tmp_path / name, 500, seed)
    first, again, other = (log_of(tmp_path / name) for name in "abc")
    assert first.equals(again) and not first.equals(other)


def test_the_best_auc_is_that_of_the_true_cause(tmp_path):
    best = simulate(tmp_path, 5000, signal=Signal(interest=0, brand=0, quality=0)).best_auc
    log = log_of(tmp_path)
    follows = (log["topic"] - log.groupby("user")["topic"].shift()) % 8 == 1
    assert best == pytest.approx(auc(log["clicked"].to_numpy(), follows.to_numpy()))
    assert best > 0.7


def test_without_signal_nothing_beats_chance(tmp_path):
    assert simulate(tmp_path, 500, signal=Signal(0, 0, 0, 0)).best_auc == 0.5


def test_it_overwrites_nothing_and_refuses_too_few(tmp_path):
    (tmp_path / "recipe.yaml").write_text("mine")
    with pytest.raises(BadInput, match=r"already holds recipe\.yaml"):
        simulate(tmp_path, 500)
    with pytest.raises(BadInput, match="at least 100"):
        simulate(tmp_path / "new", 99)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
