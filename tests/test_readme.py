"""The README's commands, typed into a shell in their order."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests.commands import BIN, PATIENCE, environment, in_background

README = Path(__file__).parent.parent / "README.md"
SERVERS = {
    "serve": (["--port", 0], "{url}/health"),
    "up": (["--prefect-port", 0, "--mlflow-port", 0], "{prefect_api}/health"),
}
"""For the commands that run until stopped: free ports, and where to ask whether they work."""


@pytest.mark.slow
def test_the_commands_lead_from_a_log_to_a_served_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell = environment(PATH=f"{BIN}{os.pathsep}{os.environ['PATH']}")
    for line in re.search(r"```sh\n(.*?)```", README.read_text(), re.DOTALL)[1].splitlines():
        _, *words = shlex.split(line, comments=True)
        if words[0] in SERVERS:
            ports, url = SERVERS[words[0]]
            with in_background(*words, *ports, "--json", log=tmp_path / "log") as process:
                addresses = json.loads(process.stdout.readline())
                assert httpx.get(url.format(**addresses), timeout=PATIENCE).is_success
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE) == 0
        else:
            subprocess.run(line, shell=True, env=shell, check=True, timeout=PATIENCE)
    scores = pd.read_csv("scores.csv")["score"]
    assert len(scores) == 20_000
    assert scores.between(0, 1).all()
