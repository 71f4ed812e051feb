"""The wall time of whole commands in a new home, and where that of a retrain goes."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import typer

from benchmarks.bench import EXAMPLES, print_table, seconds

BIN = Path(sys.executable).parent


def timed(program: str, *arguments: object) -> float:
    command = [BIN / program, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def steps(api: str) -> Iterator[list[str]]:
    """Of the first flow run."""
    order = {"sort": "EXPECTED_START_TIME_ASC"}
    first = httpx.post(f"{api}/flow_runs/filter", json=order).json()[0]
    of_first = {"flow_runs": {"id": {"any_": [first["id"]]}}}
    for task in httpx.post(f"{api}/task_runs/filter", json=order | of_first).json():
        yield [task["name"], f"{task['total_run_time']:.1f}"]
    yield ["the whole flow", f"{first['total_run_time']:.1f}"]


def main(recipe: Path = EXAMPLES / "movies.yaml") -> None:
    with TemporaryDirectory() as home:
        os.environ["RECSYS_HOME"] = home
        times = {
            "`recsys --help`": timed("recsys", "--help"),
            "`recsys check`": timed("recsys", "check", recipe),
            "`recsys run`, the first": timed("recsys", "run", recipe),
            "`recsys run`, unchanged": timed("recsys", "run", recipe),
        }
        up = [BIN / "recsys", "up", recipe, "--prefect-port=0", "--mlflow-port=0", "--json"]
        with subprocess.Popen(up, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as servers:
            try:
                api = json.loads(servers.stdout.readline())["prefect_api"]
                os.environ |= {"PREFECT_API_URL": api, "PREFECT_HOME": f"{home}/client"}
                times["The same, beside `recsys up`"] = timed("recsys", "run", recipe)
                deployed = "deployment", "run", "retrain/nightly", "--watch", "--watch-interval=1"
                times["`prefect deployment run`, unchanged"] = timed("prefect", *deployed)
                first = list(steps(api))
            finally:
                servers.terminate()
    print_table(["Command", "Seconds"], ([name, f"{took:.1f}"] for name, took in times.items()))
    print()
    print_table(["Step of the first run", "Seconds"], first)


if __name__ == "__main__":
    typer.run(main)
