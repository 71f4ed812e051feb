"""Runs the installed commands as a user would, and waits for what they do."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

BIN = Path(sys.executable).parent
PATIENCE = 300  # seconds; only a failing test waits this long


def environment(**changes):
    return {k: v for k, v in os.environ.items() if k != "PREFECT_HOME"} | changes


def recsys(*arguments, status=0, **variables):
    done = subprocess.run(
        [BIN / "recsys", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment(**variables),
        timeout=PATIENCE,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def recsys_json(*arguments, **variables):
    return json.loads(recsys(*arguments, "--json", **variables).stdout)


@contextmanager
def in_background(*arguments, log, **variables):
    """A command whose standard error goes to the file `log`. It is killed if it is still there."""
    with log.open("w") as errors:
        process = subprocess.Popen(
            [BIN / "recsys", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=environment(**variables),
        )
    with process:
        try:
            yield process
        finally:
            process.kill()


def eventually(condition, every=0.2):
    """Wait for a condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(every)
    return value


def descendants(pid):
    """The command line of each living process below one, by its id."""
    found = {}
    for child in (children := _processes()).values():
        ancestor = child
        while ancestor and ancestor.parent != pid:
            ancestor = children.get(ancestor.parent)
        if ancestor:
            found[child.pid] = child.command
    return found


def alive(pids):
    return set(pids) & _processes().keys()


def _processes():
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = [line.split(maxsplit=3) for line in listing.splitlines()]
    return {
        int(pid): SimpleNamespace(pid=int(pid), parent=int(parent), command=command)
        for pid, parent, state, command in rows
        if not state.startswith("Z")
    }
