"""Joins a Ray cluster for the length of a flow, and makes sure that its nodes can do the work."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import ray
from ray._private.services import find_gcs_addresses
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import tasks
from recsys_core.errors import BadInput
from recsys_core.folders import home

_ANSWER_SECONDS, _CHECK_SECONDS = 5, 120
_PACKAGE = "recsys-pipeline"
_PASSED_ON = *tasks.DEFAULTS, "PREFECT_LOGGING_EXTRA_LOGGERS", "RECSYS_RETRY_SECONDS"


@contextmanager
def joined(address: str) -> Iterator[str]:
    """Yields this machine's IP address in the cluster. Leaving ends all that was started there."""
    _knock(address)
    _require_membership(address)
    variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    try:
        with _keeping_sigterm():
            _connect(address, variables | {"RECSYS_HOME": str(home())})
        yield ray.util.get_node_ip_address()
    finally:
        ray.shutdown()


def living_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def on_node(node_id: str) -> dict[str, Any]:
    """Ray's options for something small that must run there."""
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, False)}


def check_nodes() -> None:
    """Each must have this version of the package, and see a file that is written here now."""
    look = ray.remote(_look)
    with NamedTemporaryFile(dir=home(), prefix=".shared-") as marker:
        answers = {
            node["NodeManagerAddress"]: look.options(**on_node(node["NodeID"])).remote(marker.name)
            for node in living_nodes()
        }
        faults = {node: fault for node, answer in answers.items() if (fault := _fault(answer))}
    for node, fault in faults.items():
        raise BadInput(f"cluster: node {node} ({len(faults)} of {len(answers)}) {fault}")


def _look(marker: str) -> tuple[str, bool]:
    return version(_PACKAGE), Path(marker).exists()


def _fault(answer: Any) -> str | None:
    try:
        theirs, shared = ray.get(answer, timeout=_CHECK_SECONDS)
    except RayError as error:
        if isinstance(error, GetTimeoutError) or not hasattr(error, "cause"):
            raise ConnectionError(f"A node of the cluster does not answer: {error}") from None
        reason = str(error).strip().splitlines()[-1]
        return f"cannot run recsys ({reason}). Run pip install '.[ray]' on every node."
    if theirs != (ours := version(_PACKAGE)):
        return f"has recsys {theirs}, and this machine {ours}. Install one version on every node."
    if not shared:
        return f"does not see {home()}. Every node must mount RECSYS_HOME at that path."
    return None


def _knock(address: str) -> None:
    """Ray itself would try for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), _ANSWER_SECONDS).close()
    except OSError as error:
        raise ConnectionError(
            f"cluster.address: nothing answers at {address} ({error}). Start the cluster, or run "
            "on this machine alone with --set cluster=null."
        ) from None


def _require_membership(address: str) -> None:
    """By the port alone, since a host has many names."""
    heads = sorted(find_gcs_addresses())
    if not heads:
        raise ConnectionError(
            "cluster.address: the machine that runs a flow must be one of the cluster's nodes. "
            f"Start `recsys node IP --join {address}` on this one."
        )
    if address.rpartition(":")[2] not in {head.rpartition(":")[2] for head in heads}:
        raise ConnectionError(f"cluster.address: this machine's head is {heads[0]}, not {address}.")


def _connect(address: str, variables: dict[str, str]) -> None:
    os.environ.setdefault("RAY_gcs_server_port_wait_time_s", "1")  # attempts, in place of 20
    try:
        ray.init(
            address,
            runtime_env={"env_vars": variables},
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except (ConnectionError, RuntimeError) as error:
        raise ConnectionError(
            f"cluster.address: cannot join {address}. It must be the head of this machine's Ray "
            f"cluster. Ray says: {error.__cause__ or error}"
        ) from None


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray would take the signal with which Prefect cancels a run."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
