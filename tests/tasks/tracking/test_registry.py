import pytest
from mlflow import MlflowClient

from recsys_core.errors import BadInput
from tasks.tracking.registry import ChampionChanged, Entry, Registry
from tasks.tracking.store import experiment_id


@pytest.fixture
def registry(store):
    return Registry("shop")


@pytest.fixture
def enter(store, registry):
    def enter(decision):
        run_id = store.create_run(experiment_id("shop")).info.run_id
        model = store.create_logged_model(experiment_id("shop"), source_run_id=run_id)
        champion = registry.champion()
        entry = Entry(decision=decision, previous_champion=champion and champion.version)
        return registry.enter(model.model_uri, run_id, entry).version

    return enter


def aliases(store):
    return {name: int(n) for name, n in store.get_registered_model("shop").aliases.items()}


def test_each_decision_moves_its_own_alias(store, enter):
    enter("rejected")
    assert aliases(store) == {"challenger": 1}
    enter("promoted"), enter("rejected")
    assert aliases(store) == {"champion": 2, "challenger": 3}


def test_each_rollback_goes_one_promotion_back(registry, enter):
    for decision in "promoted", "promoted", "rejected", "promoted":
        enter(decision)
    assert [version.version for version in registry.roll_back()] == [4, 2]
    enter("promoted")
    assert [registry.roll_back()[1].version for _ in range(2)] == [2, 1]
    with pytest.raises(BadInput, match="no earlier champion"):
        registry.roll_back()
    assert registry.champion().version == 1
    assert [v.version for v in registry.versions() if v.rolled_back] == [2, 4, 5]


def test_entering_a_run_again_changes_nothing(registry, enter):
    enter("promoted")
    [first] = registry.versions()
    assert registry.enter("models:/any", first.run_id, Entry(decision="rejected")) == first
    assert registry.versions() == [first]


def test_a_decision_against_a_former_champion_is_refused(registry, enter):
    enter("promoted"), enter("promoted")
    registry.roll_back()
    with pytest.raises(ChampionChanged):
        registry.enter("models:/any", "run", Entry(decision="promoted", previous_champion=2))
    assert len(registry.versions()) == 2


def test_an_unknown_name_has_nothing_to_roll_back(registry):
    assert (registry.champion(), registry.versions(), registry.last_success()) == (None, [], None)
    with pytest.raises(BadInput, match="Nothing is registered"):
        registry.roll_back()


@pytest.mark.parametrize("call", ["set_registered_model_alias", "set_model_version_tag"])
def test_a_promotion_cut_short_is_finished_once(registry, enter, monkeypatch, call):
    def die(*_):
        raise SystemExit

    enter("promoted")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(MlflowClient, call, die)
        enter("promoted")
    assert [version.version for version in registry.roll_back()] == [2, 1]
    with registry.locked():
        assert registry.champion().version == 1


def test_a_version_registered_by_hand_is_listed_and_left_alone(store, registry, enter, tmp_path):
    enter("promoted")
    store.create_model_version("shop", tmp_path.as_uri())
    with registry.locked() as versions:
        assert [version.decision for version in versions] == ["promoted", None]
    assert aliases(store) == {"champion": 1}


def test_a_deleted_experiment_is_named_with_its_remedy(store):
    store.delete_experiment(experiment_id("shop"))
    with pytest.raises(BadInput, match="mlflow experiments restore"):
        experiment_id("shop")
