"""A child process that cannot outlive this one."""

import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from recsys_core.errors import BadInput
from recsys_core.folders import home

HOST = "127.0.0.1"
LOOPBACK = {HOST, "localhost", "::1"}
STARTUP_SECONDS = 300
MAX_LOG_BYTES = 20_000_000

# -P keeps a `tasks.py` or `flows.py` in the working folder from shadowing ours.
PYTHON_MODULE = (sys.executable, "-P", "-m")


@dataclass
class Service:
    """A Python module run in the background, with its output in `RECSYS_HOME/logs`."""

    name: str
    arguments: list[str]
    listener: socket.socket | None = None
    variables: dict[str, str] = field(default_factory=dict)
    process: subprocess.Popen[bytes] = field(init=False)

    @property
    def log(self) -> Path:
        return home() / "logs" / f"{self.name}.log"

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*PYTHON_MODULE, "flows.services.tether", *PYTHON_MODULE, *self.arguments],
                env=os.environ | self.variables,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[self.listener.fileno()] if self.listener else [],
                start_new_session=True,
            )

    def stop(self) -> None:
        self.process.communicate()  # closes standard input, and the tether does the rest

    def trim_log(self) -> None:
        if self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES:
            self.log.write_bytes(self.log.read_bytes()[-MAX_LOG_BYTES // 10 :])

    def wait_until_healthy(self, port: int, path: str, host: str = HOST) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not _answers(host, port, path):
            if not self.running or time.monotonic() > deadline:
                raise ChildProcessError(f"The {self.name} did not start. See {self.log}.")
            time.sleep(0.05)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def listen(port: int, option: str) -> socket.socket:
    """Claim a loopback port, or any free one for 0. `option` is the flag that chose it."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise BadInput(
            f"Port {port} is in use or not allowed. Stop what holds it, or give {option} another."
        ) from error


def _answers(host: str, port: int, path: str) -> bool:
    connection = HTTPConnection(host, port, timeout=2)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
