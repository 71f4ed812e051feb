"""Everything that `recsys up` runs, started together, kept alive and stopped together."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from flows.services.servers import being_up, mlflow_server, prefect_server
from flows.services.service import HOST, Service, listen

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
        services = []
        mlflow = os.environ.get("MLFLOW_TRACKING_URI")
        # Held until its server starts, so that a port in use is refused before anything runs.
        reserved = None if mlflow else stack.enter_context(listen(mlflow_port, "--mlflow-port"))
        if not os.environ.get("PREFECT_API_URL"):
            services.append(stack.enter_context(prefect_server(prefect_port, "full", _open_store)))
        from flows.services.deployments import POOL, deploy
        from tasks.tracking.store import tracking_uri

        _open_store()
        if reserved:
            port = reserved.getsockname()[1]
            reserved.close()
            services.append(ui := stack.enter_context(mlflow_server(port, tracking_uri())))
        deployments = deploy(recipe, overrides, cron)
        if reserved:
            ui.wait_until_healthy(port, "/health")
        addresses = {"PREFECT_API_URL": os.environ["PREFECT_API_URL"]}
        addresses["MLFLOW_UI_URL"] = mlflow or f"http://{HOST}:{port}"
        os.environ.setdefault("MLFLOW_UI_URL", addresses["MLFLOW_UI_URL"])  # for the flows' links
        services.append(stack.enter_context(_worker(POOL)))
        advertise(addresses)
        yield Stack(addresses["PREFECT_API_URL"], addresses["MLFLOW_UI_URL"], deployments, services)


def _open_store() -> None:
    import_module("tasks.tracking.store").client()


def _worker(pool: str) -> Service:
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "2")
    return Service("worker", ["prefect", "worker", "start", "--pool", pool, "--type", "process"])


def _tend(service: Service) -> None:
    service.trim_log()
    if not service.running:
        log.warning("The %s stopped, and is started again. See %s.", service.name, service.log)
        service.stop()
        service.start()
