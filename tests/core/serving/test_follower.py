import copy
from types import SimpleNamespace

import pytest

from recsys_core.serving import follower as module
from recsys_core.serving.follower import Follower, warm_up
from tests.served import SETTINGS, model


@pytest.fixture
def registry():
    models = {1: model("numbered").predictor, 2: model("numbered", "dien").predictor}
    return SimpleNamespace(aliases={"champion": 1}, models=models)


@pytest.fixture
def follower(registry):
    return Follower(lambda: registry.aliases["champion"], lambda version: registry.models[version])


def look(follower):
    follower.look()
    return follower.current.version, follower.problem


def test_it_outlasts_a_registry_that_is_down(follower, registry):
    registry.aliases = {}
    assert (
        look(follower) == look(follower) == (1, follower.problem) and "registry" in follower.problem
    )
    registry.aliases = {"champion": 2}
    assert look(follower) == (2, None) and follower.current.predictor is registry.models[2]


def test_a_version_that_fails_to_load_is_tried_again_later(follower, registry, monkeypatch):
    registry.aliases = {"champion": 3}
    failed = (1, "The champion, version 3, cannot be loaded.")
    assert look(follower) == failed
    registry.models[3] = registry.models[2]
    assert look(follower) == failed
    monkeypatch.setattr(module, "RETRY_SECONDS", 0)
    assert look(follower) == (3, None)


def test_a_version_that_loads_but_cannot_score_is_not_taken(follower, registry):
    registry.models[2] = copy.deepcopy(registry.models[2])
    registry.models[2].scorer.network.calibration.fill_(float("nan"))
    registry.aliases = {"champion": 2}
    assert look(follower)[0] == 1
    registry.aliases = {"champion": 1}
    assert look(follower) == (1, None)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_warm_up_reaches_the_attention_of_any_model(name):
    predictor, pairs = model(name).predictor, []
    count = lambda network, inputs, output: pairs.append(sum(map(len, output.attention)))  # noqa: E731
    with predictor.scorer.network.register_forward_hook(count):
        warm_up(predictor)
    assert pairs and all(pairs)
