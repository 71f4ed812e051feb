"""Where histories hold positives alone, a vector for the user says how often they decline."""

import pytest

from recsys_core.data.unparsing import raw_rows
from recsys_core.errors import BadInput
from recsys_core.evaluation import evaluate, rescore
from recsys_core.metrics import auc
from tests.core.data.logs import ROLES, dataset_of, random_log
from tests.core.trained import trained

POSITIVE = {"events": "positive"}
BLIND = POSITIVE | {"delay": "1000d"}
"""Every history is empty, so that only the id can tell users apart."""


@pytest.fixture(scope="module")
def log():
    events = random_log(events=1200, users=20)
    keen = sorted({event["user"] for event in events})[::2]
    return [event | {"rating": 5 * (event["user"] in keen)} for event in events]


@pytest.fixture(scope="module")
def model(tmp_path_factory, log):
    training = {"epochs": 4, "batch_size": 32, "device": "cpu"}
    return trained(tmp_path_factory.mktemp("log"), log, history=BLIND, training=training)


def test_the_model_learns_who_seldom_declines(model):
    scored = evaluate(model.predictor, model.dataset)
    assert auc(scored["label"].to_numpy(), scored["score"].to_numpy()) > 0.95


def test_raw_rows_and_another_recipes_rows_score_as_evaluated(model, tmp_path, log):
    expected = evaluate(model.predictor, model.dataset)["score"].to_numpy()
    served = model.predictor.predict(raw_rows(model.dataset, "test"))["score"]
    assert served.to_numpy() == pytest.approx(expected, abs=2e-6)
    other = trained(tmp_path, log, history={"events": "all"})
    again = rescore(model.predictor, other.recipe, other.dataset, tmp_path / "work")
    assert again["score"].to_numpy() == pytest.approx(expected, abs=2e-6)


def test_a_blank_user_is_a_new_one_and_a_missing_column_is_named(model):
    rows = raw_rows(model.dataset, "test", limit=1)
    known, blank, new = (
        model.predictor.predict(rows.assign(user=user))["score"].item()
        for user in (rows["user"], None, "a stranger")
    )
    assert blank == new != known
    with pytest.raises(BadInput, match="'user'"):
        model.predictor.predict(rows.drop(columns="user"))


def test_only_users_with_enough_training_events_get_a_vector(tmp_path, log):
    rare = [event | {"user": "rare"} for event in sorted(log, key=lambda e: e["time"])[:29]]
    encoder = dataset_of(tmp_path, [*log, *rare], history=POSITIVE).encoder
    ids = encoder.codecs["user"].table["id"].to_pylist()
    assert ids and "rare" not in ids


@pytest.mark.parametrize(
    "settings",
    [
        {"history": {"events": "all"}},
        {"data": ROLES},
        {"history": POSITIVE, "vocabularies": {"min_user_count": 0}},
        {"history": POSITIVE, "features": {"user": {"user": "sparse"}}},
    ],
    ids=["all events", "a log of positives", "switched off", "a feature already"],
)
def test_other_recipes_get_no_such_vectors(tmp_path, log, settings):
    encoder = dataset_of(tmp_path, log, **settings).encoder
    assert "user" not in encoder.codecs and not encoder.schema.reads_user
