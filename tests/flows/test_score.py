"""The `score` flow and command, and their agreement with every other way of scoring."""

import mlflow
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from flows.score import score
from recsys_core.errors import BadInput
from recsys_core.serving.app import create_app
from recsys_core.serving.follower import Follower
from tasks.tracking.logged_model import load_predictor
from tests.commands import recsys, recsys_json
from tests.flows.test_up import ANY_PORTS, NEVER, prefect_command, up
from tests.served import held_out, model, promote, records

ITEM_COLUMNS = ["item", "price", "shelf"]


def recipe_of(made):
    return made.fit.model_path.parents[1] / "recipe.yaml"


def over_http(registry, rows):
    """Scores from /invocations, and from /rank with each row's item among others."""
    follower = Follower(registry.in_service, lambda version: load_predictor(registry.uri(version)))
    items = records(rows[[name for name in ITEM_COLUMNS if name in rows]])
    with TestClient(create_app("shop", follower), "http://localhost") as client:
        reply = client.post("/invocations", json={"dataframe_records": records(rows)}).json()
        ranked = []
        for place, row in enumerate(records(rows)):
            ranking = client.post("/rank", json={"row": row, "candidates": items}).json()["ranking"]
            ranked += [each["score"] for each in ranking if each["index"] == place]
    return {"/invocations": [each["score"] for each in reply["predictions"]], "/rank": ranked}


@pytest.mark.parametrize("kind", ["din", "dien"])
@pytest.mark.parametrize("name", ["labelled", "positives", "prepared"])
def test_every_route_gives_the_scores_of_evaluation(name, kind, registry, prefect, tmp_path):
    made = model(name, kind)
    rows, evaluated = held_out(made)
    promote(made)
    routes = over_http(registry, rows)
    routes["pyfunc"] = mlflow.pyfunc.load_model("models:/shop@champion").predict(rows)["score"]
    for route, frame in {"own": rows, "logged": rows.filter(regex="^(?!hist_)")}.items():
        frame.to_parquet(tmp_path / route)
        done = score(str(tmp_path / route), str(tmp_path / "out.parquet"), str(recipe_of(made)))
        routes[route] = pd.read_parquet(done["output"])["score"]
    for route, scores in routes.items():
        assert list(scores) == pytest.approx(evaluated, abs=1e-5), route


def test_the_command_scores_with_a_chosen_version(registry, prefect, tmp_path, monkeypatch):
    made = model("numbered")
    rows, evaluated = held_out(made)
    first, _ = promote(made), promote(model("numbered", "dien"))
    monkeypatch.chdir(tmp_path)
    rows[["user", "item", "time"]].to_csv("rows.csv", index=False)
    options = "--output", "best.csv", "--model", first, "--top-k", 1
    done = recsys_json("score", recipe_of(made), "rows.csv", *options)
    best = pd.Series(evaluated).groupby(rows["user"]).max()
    assert pd.read_csv("best.csv", index_col="user")["score"].to_dict() == pytest.approx(dict(best))
    assert (done["model"], done["rows"], done["written"]) == (first, len(rows), len(best))
    [run] = prefect.read_flow_runs(sort="START_TIME_DESC", limit=1)
    assert (run.state.name, run.parameters["top_k"]) == ("Completed", 1)


def test_without_a_champion_nothing_is_scored(registry, prefect):
    with pytest.raises(BadInput, match="no champion"):
        score("rows.csv", "out.csv", str(recipe_of(model("numbered"))))


def test_an_output_of_no_known_kind_is_refused_at_once():
    arguments = recipe_of(model("numbered")), "rows.csv", "--output", "s3://bucket/out.csv"
    assert "local file" in recsys("score", *arguments, status=2).stderr


@pytest.mark.slow
def test_the_deployment_scores_a_file_beside_the_recipe(shop, registry, tmp_path):
    recsys("run", shop.recipe)
    shop.events.head(50).to_csv(shop.recipe.with_name("rows.csv"), index=False)
    with up(shop.recipe, *ANY_PORTS, *NEVER, log=tmp_path / "log") as stack:
        parameters = "-p", "input=rows.csv", "-p", "output=scored.parquet"
        prefect_command(stack.api, "deployment", "run", "score/on-demand", *parameters, "--watch")
    scores = pd.read_parquet(shop.recipe.with_name("scored.parquet"))["score"]
    assert len(scores) == 50 and scores.between(0, 1).all()
