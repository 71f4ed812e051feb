import json
import re

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from recsys_core.serving.app import create_app
from recsys_core.serving.follower import Follower
from recsys_core.serving.messages import MAX_BODY_BYTES, MAX_ROWS, Predictions, Rankings
from tests.served import BIG, NOW, ROW, model, score

ROWS = [ROW, ROW | {"item": BIG + 1, "hist_item": ["007", None, 7.0]}, ROW | {"item": 9.0}]
SPLIT = {"columns": list(ROW), "data": [list(row.values()) for row in ROWS]}
LONG = {name: cells * 33_334 for name, cells in ROW.items() if name.startswith("hist_")}


def client_of(token=""):
    follower = Follower(lambda: 3, lambda version: model("numbered").predictor)
    return TestClient(create_app("shop", follower, token), "http://localhost")


@pytest.fixture(scope="module")
def client():
    with client_of() as client:
        yield client


def expected(*rows):
    return pytest.approx(score(model("numbered").predictor, *rows), abs=2e-6)


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_split": SPLIT | {"index": [0, 1, 2]}, "params": {}},
        {"dataframe_records": ROWS},
        {"instances": ROWS},
        {"inputs": ROWS},
        {"inputs": pd.DataFrame(ROWS, dtype=object).to_dict("list")},
    ],
)
def test_each_of_mlflows_forms_is_scored(client, body):
    reply = Predictions.model_validate(client.post("/invocations", json=body).json())
    assert [each.score for each in reply.predictions] == expected(*ROWS)
    assert reply.model_version == 3


def test_nothing_to_score_is_no_error(client):
    for body in {"instances": []}, {"inputs": {}}, {"dataframe_split": SPLIT | {"data": []}}:
        assert client.post("/invocations", json=body).json()["predictions"] == []
    body = {"row": ROW, "candidates": [], "explain": True}
    assert client.post("/rank", json=body).json()["ranking"] == []


def test_a_ranking_gives_back_the_candidates_as_sent_and_explains_them(client):
    items = [5, "007", BIG + 1, 9.0, "new"]
    body = {"row": ROW, "candidates": items, "top_k": 4, "explain": True}
    ranking = Rankings.model_validate(client.post("/rank", json=body).json()).ranking
    predictor, rows = model("numbered").predictor, [ROW | {"item": item} for item in items]
    assert [each.score for each in ranking] == pytest.approx(sorted(score(predictor, *rows))[:0:-1])
    for each in ranking:
        assert each.candidate == items[each.index] and [each.score] == expected(rows[each.index])
        lines = predictor.explain(pd.DataFrame([rows[each.index]])).drop(columns="row")
        assert each.attention == [
            pytest.approx(line, abs=2e-6) for line in lines.to_dict("records")
        ]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/invocations", b"{", "Invalid JSON"),
        ("/invocations", b"\xff\xfe", "Invalid JSON"),
        ("/invocations", b"[" * 100_000, "Invalid JSON"),
        ("/invocations", [ROW], "the body"),
        ("/invocations", {"rows": [ROW]}, "rows"),
        ("/invocations", {"inputs": [ROW], "instances": [ROW]}, "give one of"),
        ("/invocations", {"instances": [ROW, {"item": 1}]}, "row 1: no column 'time'"),
        ("/invocations", {"instances": [ROW, ROW | {"time": NOW - 999}]}, "row 1, .*later than"),
        ("/invocations", {"instances": [{}]}, "no column 'item'"),
        ("/invocations", {"instances": [{}] * (MAX_ROWS + 1)}, "at most 10000"),
        ("/invocations", {"inputs": {"item": [1, 2], "time": [NOW]}}, "'time' has 1 values for 2"),
        ("/invocations", {"inputs": {"item": [1] * (MAX_ROWS + 1)}}, "at most 10000"),
        ("/invocations", {"dataframe_split": SPLIT | {"data": [[7]]}}, "row 0 has 1 cells"),
        ("/invocations", {"dataframe_split": {"columns": [], "data": [[]]}}, "no column 'item'"),
        ("/rank", {"row": ROW}, "candidates"),
        ("/rank", {"row": ROW, "candidates": [1], "topk": 1}, "topk"),
        ("/rank", {"row": ROW, "candidates": [1], "top_k": 0}, "top_k"),
        ("/rank", {"row": ROW, "candidates": [1, None]}, "row 1, column 'item'"),
        ("/rank", {"row": ROW, "candidates": [{"items": 1}]}, "no column 'item'"),
        ("/rank", {"row": {"time": NOW}, "candidates": [1]}, "no column 'hist_item'"),
        ("/rank", {"row": {}, "candidates": [1]}, "no column 'time'"),
        ("/rank", {"row": ROW, "candidates": [1] * (MAX_ROWS + 1)}, "at most 10000"),
        ("/rank", {"row": ROW, "candidates": [1] * 101, "explain": True}, "at most 100"),
        ("/rank", {"row": ROW | LONG, "candidates": [1]}, "past the limit, 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_its_cause(client, path, body, cause):
    reply = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert (reply.status_code, reply.json()["model_version"]) == (400, 3)
    assert re.search(cause, reply.json()["message"])


def test_a_large_body_is_refused_whether_or_not_it_gives_its_length(client):
    half = b" " * (MAX_BODY_BYTES // 2 + 1)
    for content in half * 2, iter([half, half]):
        assert client.post("/rank", content=content).status_code == 413


def test_health_and_unknown_routes_name_the_version(client):
    health = {"model_version": 3, "name": "shop", "columns": list(ROW), "problem": None}
    assert client.get("/health").json() == health
    assert client.get("/rank").json() == {"model_version": 3, "message": "Method Not Allowed"}


def test_the_docs_are_whole_and_load_nothing_from_elsewhere(client):
    openapi = client.get("/openapi.json").json()
    referred = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(openapi)))
    assert {"Ranking", "Invocation", "Split"} < referred <= set(openapi["components"]["schemas"])
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert links and all(link[0] == "/" and client.get(link).is_success for link in links)


def test_without_a_token_only_local_names_are_answered(client):
    hosts = {"127.0.0.1:8000": 200, "[::1]:8000": 200, "example.org": 403}
    for host, status in hosts.items():
        reply = client.post("/invocations", json={"inputs": [ROW]}, headers={"Host": host})
        assert reply.status_code == status


def test_a_token_guards_both_routes_and_not_health():
    bodies = {"/invocations": {"inputs": [ROW]}, "/rank": {"row": ROW, "candidates": [1]}}
    attempts = {b"": 401, b"Bearer wrong": 401, b"Bearer \xe9": 401, b"Bearer secret": 200}
    with client_of("secret") as client:
        assert client.get("/health").is_success
        for path, body in bodies.items():
            for given, status in attempts.items():
                headers = {b"Authorization": given, b"Host": b"scores.example.org"}
                assert client.post(path, json=body, headers=headers).status_code == status
