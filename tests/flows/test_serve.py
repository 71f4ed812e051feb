import json
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from threading import Event

import httpx
import pytest

from flows.services.service import listen
from tasks.tracking.registry import Entry
from tasks.tracking.store import experiment_id
from tests.commands import PATIENCE, eventually, in_background, recsys
from tests.served import ROW, model, promote, score

CLIENTS, MOST_REQUESTS = 4, 5000
BODIES = {"/rank": {"row": ROW, "candidates": [7]}, "/invocations": {"inputs": [ROW]}}


def keep_asking(url, path, stop, replies):
    with httpx.Client(base_url=url, timeout=PATIENCE) as client:
        while len(replies) < MOST_REQUESTS and not stop.wait(0.02):
            reply = client.post(path, json=BODIES[path]).raise_for_status().json()
            [scored] = reply.get("ranking") or reply["predictions"]
            replies.append((reply["model_version"], scored["score"]))


def test_no_request_fails_across_a_promotion_a_broken_model_and_a_rollback(
    registry, store, tmp_path
):
    models = {1: model("numbered"), 2: model("numbered", "dien")}
    promote(models[1])
    replies, stop = [[] for _ in range(CLIENTS)], Event()

    def all_get(version):
        eventually(lambda: all(some and some[-1][0] == version for some in replies) or failed())

    def failed():
        return any(client.done() for client in clients)

    with (
        in_background("serve", "shop", "--port", 0, "--json", log=tmp_path / "log") as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        url = json.loads(server.stdout.readline())["url"]
        paths = zip([*BODIES] * (CLIENTS // 2), replies, strict=True)
        clients = [pool.submit(keep_asking, url, path, stop, some) for path, some in paths]
        try:
            all_get(1)
            promote(models[2])
            all_get(2)
            broken = Entry(decision="promoted", previous_champion=2)
            run_id = store.create_run(experiment_id("shop")).info.run_id
            empty = store.create_logged_model(experiment_id("shop"), source_run_id=run_id)
            registry.enter(empty.model_uri, run_id, broken)
            assert "version 3" in eventually(lambda: httpx.get(f"{url}/health").json()["problem"])
            registry.roll_back(), registry.roll_back()
            all_get(1)
        finally:
            stop.set()
        assert [client.result() for client in clients] == [None] * CLIENTS
        assert httpx.get(f"{url}/health").json()["problem"] is None
        server.send_signal(signal.SIGINT)
        assert server.wait(PATIENCE) == 0

    assert url.startswith("http://127.0.0.1:")
    scores = {version: score(made.predictor, ROW)[0] for version, made in models.items()}
    for some in replies:
        assert [version for version, _ in groupby(version for version, _ in some)] == [1, 2, 1]
        assert [got for _, got in some] == pytest.approx([scores[v] for v, _ in some], abs=1e-5)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_it_will_not_listen_beyond_loopback_without_a_token(host):
    assert (
        "RECSYS_TOKEN" in recsys("serve", "shop", "--host", host, status=2, RECSYS_TOKEN=" ").stderr
    )


def test_a_port_in_use_is_named():
    with listen(0, "--port") as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in recsys("serve", "shop", "--port", port, status=2).stderr
