"""Prefect's server and MLflow's UI, and how a command finds or starts them."""

import json
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from flows.services.service import HOST, Service, listen
from recsys_core.errors import BadInput
from recsys_core.folders import drafting, home

_PREFECT_SERVER = {
    "PREFECT_SERVER_UI_API_URL": "/api",
    # In memory, a restart would kill healthy runs and a reboot would leave their slots held.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
        "prefect.server.concurrency.lease_storage.filesystem"
    ),
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
}
# Two processes in place of sixteen.
_MLFLOW_SERVER = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
}


@contextmanager
def prefect_for_a_command(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Point this process at the user's server, that of `recsys up`, or else a private one.

    Prefect must not have been imported yet. `meanwhile` runs while a private server starts.
    """
    _use_our_prefect_home()
    if url := os.environ.get("PREFECT_API_URL") or running_up().get("PREFECT_API_URL"):
        os.environ["PREFECT_API_URL"] = url
        _default(running_up())  # where links to MLflow lead
        meanwhile()
        yield
    else:
        _default({"PREFECT_UI_URL": f"http://{HOST}:4200"})  # where `recsys up` will show the run
        with prefect_server(0, "private", meanwhile):
            yield


@contextmanager
def prefect_server(
    port: int, mode: Literal["private", "full"], meanwhile: Callable[[], object]
) -> Iterator[Service]:
    """Run a server and set PREFECT_API_URL. A private one has no UI and schedules nothing."""
    _use_our_prefect_home()
    _default(_PREFECT_SERVER | {"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(_state("prefect/ui"))})
    _default({"PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(mode == "full")})
    with ExitStack() as stack:
        listener = stack.enter_context(listen(port, "--prefect-port"))
        port = listener.getsockname()[1]
        os.environ["PREFECT_API_URL"] = f"http://{HOST}:{port}/api"
        arguments = ["flows.services.prefect_app", str(listener.fileno()), mode]
        server = stack.enter_context(Service("prefect-server", arguments, listener))
        meanwhile()
        server.wait_until_healthy(port, "/api/health")
        server.trim_log()
        yield server


@contextmanager
def prefect_for_nodes(own_ip: str) -> Iterator[tuple[str, str]]:
    """A second server on the same database, for a cluster's tasks. Yields its URL and password."""
    password = f"nodes:{secrets.token_urlsafe()}"
    variables = _PREFECT_SERVER | {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",  # automations are the first server's
    }
    with socket.create_server((own_ip, 0)) as listener:
        port = listener.getsockname()[1]
        arguments = ["flows.services.prefect_app", str(listener.fileno()), "for-nodes"]
        _state("prefect").mkdir(parents=True, exist_ok=True)
        with Service("prefect-server-for-nodes", arguments, listener, variables) as server:
            server.wait_until_healthy(port, "/api/health", own_ip)
            server.trim_log()
            yield f"http://{own_ip}:{port}/api", password


def mlflow_server(port: int, store: str) -> Service:
    """The UI over a database. Flows write to that database directly, so need no server."""
    _default(_MLFLOW_SERVER)
    os.environ["MLFLOW_BACKEND_STORE_URI"] = store  # it may hold a password, so is no argument
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--default-artifact-root", _state("artifacts").as_uri()]
    return Service("mlflow-server", ["mlflow", "server", *options])


@contextmanager
def being_up() -> Iterator[Callable[[dict[str, str]], None]]:
    """Be this home's one `recsys up`. Yields a function that tells commands its addresses."""

    def advertise(addresses: dict[str, str]) -> None:
        with drafting(_state("up.json")) as draft:
            draft.write_text(json.dumps(addresses))

    _use_our_prefect_home()
    try:
        lock = FileLock(_state("up.lock")).acquire(timeout=1)
    except Timeout:
        raise BadInput(f"`recsys up` is already running for {home()}. Stop it first.") from None
    with lock:
        advertise({})
        yield advertise


def running_up() -> dict[str, str]:
    """The addresses of this home's `recsys up`; none where it is not running."""
    try:
        with FileLock(_state("up.lock"), timeout=0):
            _state("up.json").unlink(missing_ok=True)
            return {}
    except Timeout:
        return json.loads(_state("up.json").read_text()) if _state("up.json").exists() else {}


def _state(name: str) -> Path:
    return home() / name


def _use_our_prefect_home() -> None:
    _state("prefect").mkdir(parents=True, exist_ok=True)
    _default({"PREFECT_HOME": str(_state("prefect"))})
    os.environ["RECSYS_HOME"] = str(home())  # absolute, since flows run in other folders


def _default(settings: dict[str, str]) -> None:
    for name, value in settings.items():
        os.environ.setdefault(name, value)
