"""Everything that `recsys up` runs, started together, kept alive and stopped together."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from flows.services.servers import being_up, mlflow_server, prefect_server
from flows.services.service import HOST, Service, listen
from recsys_core.recipe.urls import public_url
from tasks.tracking import is_server

log = logging.getLogger(__name__)

WATCH_SECONDS = 2


@dataclass(frozen=True)
class Stack:
    prefect_api: str
    mlflow: str
    deployments: list[str]
    services: list[Service]

    def keep_alive(self) -> NoReturn:
        while True:
            time.sleep(WATCH_SECONDS)
            for service in self.services:
                try:
                    _tend(service)
                except OSError as error:  # a full disk, say, which may pass
                    log.warning("Cannot look after the %s: %s", service.name, error)


@contextmanager
def running(
    recipe: Path | None,
    overrides: Sequence[str],
    cron: str | None,
    prefect_port: int,
    mlflow_port: int,
) -> Iterator[Stack]:
    """Start each server that the environment does not name, and the worker, which stops first."""
    with being_up() as advertise, ExitStack() as stack:
        mlflow = os.environ.get("MLFLOW_TRACKING_URI", "")
        # Held until its server starts, so that a port in use is refused before anything runs.
        held = (
            None if is_server(mlflow) else stack.enter_context(listen(mlflow_port, "--mlflow-port"))
        )
        services = []
        if not os.environ.get("PREFECT_API_URL"):
            services.append(stack.enter_context(prefect_server(prefect_port, "full", _open_store)))
        from flows.services.deployments import POOL, deploy  # Prefect reads its address on import

        if held:
            port = held.getsockname()[1]
            held.close()
            services.append(stack.enter_context(mlflow_server(port, _open_store())))
            mlflow = f"http://{HOST}:{port}"
        deployments = deploy(recipe, overrides, cron)
        if held:
            services[-1].wait_until_healthy(port, "/health")
        os.environ.setdefault("MLFLOW_UI_URL", mlflow)  # for the flows' links
        services.append(stack.enter_context(_worker(POOL)))
        api = os.environ["PREFECT_API_URL"]
        advertise({"PREFECT_API_URL": api, "MLFLOW_UI_URL": mlflow})
        yield Stack(public_url(api), public_url(mlflow), deployments, services)


def _open_store() -> str:
    from tasks.tracking.store import client

    return client().tracking_uri


def _worker(pool: str) -> Service:
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "2")
    return Service("worker", ["prefect", "worker", "start", "--pool", pool, "--type", "process"])


def _tend(service: Service) -> None:
    service.trim_log()
    if not service.running:
        log.warning("The %s stopped, and is started again. See %s.", service.name, service.log)
        service.stop()
        service.start()
