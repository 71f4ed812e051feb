"""Scores from stored segments against `predict` on raw rows that a plain loop builds."""

import pandas as pd
import pytest

from recsys_core import scoring
from recsys_core.data import arranging
from recsys_core.data.ingest import ingest
from recsys_core.data.unparsing import raw_rows
from recsys_core.errors import BadInput
from recsys_core.evaluation import evaluate, rescore
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, PREPARED, ROLES, SECOND, TABLES, random_log
from tests.core.trained import trained, uncalibrated
from tests.reference import rows as reference

BUYS = ROLES | {"label": {"column": "action", "values": ["buy"]}}
SHELVES = {"item": {"shelf": {"kind": "sparse", "history": "past_shelves"}}}
RICH = {"features": FEATURES, "history": {"max_length": 6, "delay": "2m"}}
TWICE_READ = {
    "features": {"item": {"action": "sparse"}, "user": {"user": "sparse"}},
    "history": {"sequences": logs.SEQUENCES | {"fair": {"column": "rating", "at_least": 3}}},
}
SETTINGS = {
    "plain": (LABELLED, {}),
    "rich": (LABELLED | TABLES, RICH),
    "short": (LABELLED, {"history": {"max_length": 3, "events": "positive"}}),
    "buys": (BUYS, {"history": {"sequences": logs.SEQUENCES}, "models": ["dien"]}),
    "roles as features": (LABELLED, TWICE_READ),
    "sequences": (LABELLED, {"history": {"sequences": logs.SEQUENCES}}),
    "positives": (ROLES, {"history": {"events": "positive"}, "split": {"by": "last"}}),
    "rich positives": (ROLES | TABLES, RICH),
    "prepared": (PREPARED | TABLES, {"features": FEATURES | SHELVES}),
    "prepared twice": (PREPARED | {"history": ["past", "bought"]}, {}),
    "prepared positives": (PREPARED | {"label": None}, {}),
}


def shop_log(seed=0, days_later=0):
    """An item has one shelf and price, and a user's moment one device, as negatives need."""
    log = []
    for event in random_log(seed, moments=60, items=60 + 20 * seed):
        item, time = int(event["item"][1:]), event["time"] + 86_400 * days_later
        fixed = {"shelf": f"s{item % 4}", "price": item % 9 or None, "device": f"d{time % 7}"}
        log.append(event | fixed | {"time": time})
    return log


def requests(log, scored, prepared, label):
    """Each scored row with all its user's earlier events that have a `label`."""
    frame = []
    for row in scored.to_pylist():
        moment = {"user": row["user"], "time": row["time"] // SECOND}
        item = next(event for event in log if event["item"] == row["item"])
        same = next(event for event in log if moment.items() <= event.items())
        same = next((e for e in log if (moment | {"item": row["item"]}).items() <= e.items()), same)
        past = reference.earlier(log, moment, belongs=lambda event: event[label] is not None)
        names = ["item", "time", "rating", "action", "shelf", "price"]
        histories = {} if prepared else {f"hist_{n}": [e[n] for e in past] for n in names}
        frame.append(same | {name: item[name] for name in ("item", "shelf", "price")} | histories)
    return pd.DataFrame(frame)


def assert_as_served(model, log, scored):
    data = model.recipe.data
    frame = requests(log, scored, bool(data.history), data.label.column if data.label else "item")
    served = model.predictor.predict(frame)["score"].to_numpy()
    assert served.std() > 1e-3
    assert scored["score"].to_numpy() == pytest.approx(served, abs=2e-6)


def timed(data):
    return data | {"time": "time"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    log = logs.prepared(shop_log())
    return {
        name: uncalibrated(trained(tmp_path_factory.mktemp("model"), log, timed(data), **sections))
        for name, (data, sections) in SETTINGS.items()
    }


@pytest.mark.parametrize("split", ["valid", "test"])
@pytest.mark.parametrize("name", SETTINGS)
def test_evaluation_scores_what_serving_would(models, name, split):
    model = models[name]
    scored = evaluate(model.predictor, model.dataset, split)
    assert_as_served(model, logs.prepared(shop_log()), scored)
    again = model.predictor.predict(raw_rows(model.dataset, split))["score"]
    assert scored["score"].to_numpy() == pytest.approx(again.to_numpy(), abs=2e-6)


def test_scores_do_not_depend_on_the_size_of_batches(models, monkeypatch):
    model = models["buys"]
    together = evaluate(model.predictor, model.dataset).to_pydict()
    monkeypatch.setattr(scoring, "_PAIRS_PER_BATCH", 1)
    alone = evaluate(model.predictor, model.dataset).to_pydict()
    assert alone == together | {"score": pytest.approx(together["score"], abs=2e-6)}


def test_a_model_is_not_evaluated_with_another_datasets_codes(models):
    with pytest.raises(ValueError, match="rescore"):
        evaluate(models["plain"].predictor, models["short"].dataset)


@pytest.mark.parametrize(
    ("champion", "challenger", "per_part"),
    [
        ("plain", "plain", 1000),
        ("short", "plain", 60),
        ("plain", "rich", 1000),
        ("rich", "plain", 60),
        ("rich", "buys", 1000),
        ("buys", "short", 1000),
        ("sequences", "positives", 1000),
        ("positives", "plain", 1000),
        ("rich positives", "positives", 60),
        ("prepared", "prepared twice", 60),
        ("prepared twice", "prepared positives", 1000),
    ],
)
def test_a_champion_is_scored_again_as_it_would_serve(
    models, tmp_path, monkeypatch, champion, challenger, per_part
):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", per_part)
    later = shop_log(seed=1, days_later=1)[:150]
    unrated = [event | {"rating": None} for event in later[::5]]
    log = logs.prepared(shop_log() + later + [e | {"time": e["time"] + 1} for e in unrated])
    data, sections = SETTINGS[challenger]
    recipe = logs.recipe_for(tmp_path, log, timed(data), **sections)
    dataset = ingest(recipe, tmp_path / "work")

    scored = rescore(models[champion].predictor, recipe, dataset, tmp_path / "work")
    rows = dataset.held_out_rows("test")
    assert scored.drop_columns("score") == rows.select(["user", "item", "time", "label"])
    assert_as_served(models[champion], log, scored)


def test_events_that_differ_only_in_a_feature_keep_their_own(tmp_path):
    log = [
        event | {"device": device, "rating": rating, "shelf": shelf}
        for event in shop_log()[:100]
        for device, rating, shelf in [("desk", 1, "a"), ("phone", 5, "a"), ("phone", 5, "b")]
    ]
    both = {"context": {"device": "sparse", "shelf": "sparse"}}
    model = uncalibrated(trained(tmp_path / "a", log, features=both))
    recipe = logs.recipe_for(tmp_path, log, features={"context": {"shelf": "sparse"}})
    again = rescore(model.predictor, recipe, ingest(recipe, tmp_path), tmp_path)
    found, own = (
        sorted(zip(rows["label"].to_pylist(), rows["score"].to_pylist(), strict=True))
        for rows in (again, evaluate(model.predictor, model.dataset))
    )
    assert sum(found, ()) == pytest.approx(sum(own, ()), abs=2e-6)


@pytest.mark.parametrize(("champion", "challenger"), [("plain", "prepared"), ("prepared", "plain")])
def test_a_champion_of_another_kind_of_input_is_refused(models, tmp_path, champion, challenger):
    today = models[challenger]
    with pytest.raises(BadInput, match=r"data\.history"):
        rescore(models[champion].predictor, today.recipe, today.dataset, tmp_path)


def test_a_log_that_lost_test_rows_meanwhile_is_not_scored(models, tmp_path):
    dataset = logs.dataset_of(tmp_path, shop_log())
    recipe = logs.recipe_for(tmp_path, shop_log()[:100])
    with pytest.raises(OSError, match="changed"):
        rescore(models["rich"].predictor, recipe, dataset, tmp_path)
