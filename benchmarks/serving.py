"""Times every way of using a model, and prints the tables of docs/serving.md.

It trains DIN and DIEN at their default sizes for one epoch on a simulated log, in a scratch home.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import typer

import tasks  # noqa: F401  (switches telemetry off before MLflow is imported)
from benchmarks.bench import durations, print_table, seconds
from recsys_core.api import Experiment, load_recipe
from recsys_core.data.requests import Request
from recsys_core.data.simulator import simulate

BIN = Path(sys.executable).parent
KINDS = "din", "dien"
EVENTS, ITEMS, CANDIDATES, LONGEST = 100_000, 984, 500, 200
NOW = 1_800_000_000
SAMPLE = 100_000
"""The rows on which the bare model's rate is measured, since it takes them all in memory."""


def register(experiment, kind):
    """Train one model and make it the champion of its own name."""
    from tasks.tracking.logged_model import log_model
    from tasks.tracking.registry import Entry, Registry
    from tasks.tracking.store import client, experiment_id

    run_id = client().create_run(experiment_id(kind)).info.run_id
    uri = log_model(run_id, kind, experiment.fit(kind).model_path, experiment.rows(limit=3))
    Registry(kind).enter(uri, run_id, Entry(decision="promoted"))


def history(length, seed=0):
    random = np.random.default_rng(seed)
    return {
        "time": NOW,
        "hist_item": random.integers(ITEMS, size=length).tolist(),
        "hist_time": np.sort(random.integers(NOW - 10**6, NOW, size=length)).tolist(),
        "hist_clicked": random.integers(2, size=length).tolist(),
    }


@contextmanager
def server(*command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", str(port)], env=environment, **quiet) as process:
        try:
            yield port, process
        finally:
            process.terminate()


def wait_for(port, process):
    while process.poll() is None:
        try:
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", "/health")
                if connection.getresponse().status == 200:
                    return
        except OSError:
            time.sleep(0.3)
    raise ChildProcessError(f"{process.args} ended before it served.")


def latencies(port, path, body, requests):
    """The reply, and p50 and p99 in milliseconds, from the first byte sent to the last one read."""
    data, replies = json.dumps(body).encode(), []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:

        def ask():
            connection.request("POST", path, data, {"Content-Type": "application/json"})
            replies[:] = [(response := connection.getresponse()).read()]
            assert response.status == 200, replies

        times = np.array(durations(ask, 5 + requests)[5:])
    return json.loads(replies[0]), np.percentile(times * 1000, [50, 99])


def rank_lines(kind, requests):
    stock = BIN / "mlflow", "models", "serve", "--env-manager", "local", "-m", f"models:/{kind}/1"
    with server(BIN / "recsys", "serve", kind) as ours, server(*stock) as theirs:
        wait_for(*ours)
        wait_for(*theirs)
        for length, count in (50, requests), (LONGEST, requests // 4):
            row, candidates = history(length), list(range(CANDIDATES))
            data = [[item, *row.values()] for item in candidates]
            rows = {"dataframe_split": {"columns": ["item", *row], "data": data}}
            ranked, fast = latencies(
                ours[0], "/rank", {"row": row, "candidates": candidates}, count
            )
            _, plain = latencies(ours[0], "/invocations", rows, count // 4)
            scored, slow = latencies(theirs[0], "/invocations", rows, count)
            for each in ranked["ranking"]:
                assert abs(each["score"] - scored["predictions"][each["index"]]["score"]) < 1e-5
            cells = [f"{p50:.1f} / {p99:.1f}" for p50, p99 in (fast, slow)]
            yield kind.upper(), length, *cells, f"{fast[0] / slow[0]:.2f}", f"{plain[0]:.1f}"


def pyfunc_lines(kind):
    import mlflow

    model = mlflow.pyfunc.load_model(f"models:/{kind}/1")
    for length in 50, LONGEST:
        rows = pd.DataFrame([history(length, n) | {"item": n % ITEMS} for n in range(10_000)])
        one = seconds(lambda rows=rows: model.predict(rows[:1]), 30)
        many = seconds(lambda rows=rows: model.predict(rows))
        yield kind.upper(), length, f"{one * 1000:.1f}", f"{many * 1000:,.0f}"


def candidates_for_all(folder, rows):
    """Write each user with many items. Also returns the first rows, with their histories."""
    log = pd.read_parquet(folder / "log").sort_values("time")
    users = log["user"].unique()
    items = np.random.default_rng(0).integers(ITEMS, size=rows)
    wanted = pd.DataFrame({"user": users[np.arange(rows) * len(users) // rows], "item": items})
    pq.write_table(pa.table(wanted.assign(time=NOW)), folder / "input.parquet")
    histories = log.groupby("user").agg(list).add_prefix("hist_")
    return wanted[:SAMPLE].assign(time=NOW).join(histories, on="user")


def batch_line(kind, folder, sample, rows):
    from tasks.tracking.logged_model import load_predictor

    recipe, source, target = (folder / n for n in ("recipe.yaml", "input.parquet", "out.parquet"))
    command = [BIN / "recsys", "score", recipe, source, "--output", target, "--set", f"name={kind}"]
    start = time.perf_counter()
    answer = subprocess.run([*command, "--json"], check=True, capture_output=True).stdout
    whole, work = time.perf_counter() - start, json.loads(answer)["seconds"]
    model = load_predictor(f"models:/{kind}/1")
    scores = pd.read_parquet(target)["score"][:1000]
    assert np.allclose(scores, model.predict(sample[:1000])["score"], rtol=0, atol=1e-5)

    segments = Request.parse(pa.table(sample), model.encoder).segments()
    bare = len(sample) / seconds(lambda: model.predict(sample))
    network = len(sample) / seconds(lambda: model.scorer.scores(segments))
    rates = [f"{rate:,.0f}" for rate in (rows / whole, rows / work, bare, network)]
    return kind.upper(), *rates, f"{rows / whole / bare:.2f}", f"{rows / whole / network:.2f}"


def measure(folder, rows, requests):
    from tasks.tracking.store import tracking_uri

    overrides = ["training.epochs=1", f"history.max_length={LONGEST}"]
    experiment = Experiment.ingest(load_recipe(simulate(folder, EVENTS).recipe, overrides))
    for kind in KINDS:
        register(experiment, kind)
    os.environ["MLFLOW_TRACKING_URI"] = tracking_uri()

    routes = "`/rank`, p50 / p99", "`mlflow models serve`", "Ratio of p50s", "`/invocations`, p50"
    lines = (line for kind in KINDS for line in rank_lines(kind, requests))
    print_table(["Model", "History", *routes], lines)
    print()
    lines = (line for kind in KINDS for line in pyfunc_lines(kind))
    print_table(["Model", "History", "1 row", "10,000 rows"], lines)
    print()
    sample = candidates_for_all(folder, rows)
    ways = "Whole command", "Less start-up", "`predict`", "Network"
    lines = (batch_line(kind, folder, sample, rows) for kind in KINDS)
    print_table(["Model", *ways, "Command / `predict`", "Command / network"], lines)


def main(rows: int = 1_000_000, requests: int = 200) -> None:
    for name in "PREFECT_API_URL", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "RECSYS_TOKEN":
        os.environ.pop(name, None)
    with TemporaryDirectory() as scratch:
        os.environ["RECSYS_HOME"] = f"{scratch}/home"
        measure(Path(scratch, "data"), rows, requests)


if __name__ == "__main__":
    typer.run(main)
