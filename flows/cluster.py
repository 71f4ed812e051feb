"""The machines that a flow works on: this one, or the Ray cluster that its recipe names."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from prefect import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

from flows.services.servers import prefect_for_nodes
from flows.services.service import LOOPBACK
from recsys_core.errors import BadInput
from recsys_core.recipe import Recipe
from tasks.display import showing
from tasks.machines import Machines

log = logging.getLogger(__name__)


@contextmanager
def machines_for(recipe: Recipe) -> Iterator[Machines]:
    if not (address := recipe.cluster.address):
        yield Machines()
        return
    from tasks.cluster import require_ray

    require_ray()
    with _cluster(recipe, address) as machines:
        yield machines


@contextmanager
def _cluster(recipe: Recipe, address: str) -> Iterator[Machines]:
    from prefect_ray import RayTaskRunner

    from tasks.cluster.connection import check_nodes, joined, living_nodes
    from tasks.cluster.machines import RayMachines

    with ExitStack() as stack:
        with showing("join the cluster"):
            own_ip = stack.enter_context(joined(address))
            check_nodes()
            prefect = stack.enter_context(_prefect_within_reach(own_ip))
            runner = stack.enter_context(RayTaskRunner(address))
        log.info("Joined the cluster at %s, which has %d nodes.", address, len(living_nodes()))
        yield RayMachines(recipe, runner, prefect)


@contextmanager
def _prefect_within_reach(own_ip: str) -> Iterator[dict[Any, str]]:
    """Yields the settings that tasks on other nodes need. Our servers are on loopback alone."""
    if urlsplit(url := PREFECT_API_URL.value() or "//localhost").hostname not in LOOPBACK:
        yield {}
        return
    with prefect_for_nodes(own_ip) as (address, password):
        settings: dict[Any, str] = {PREFECT_API_URL: address, PREFECT_API_AUTH_STRING: password}
        with temporary_settings(settings), get_client(sync_client=True) as client:
            try:
                client.read_flow_run(flow_run.id)
            except ObjectNotFound:
                raise BadInput(
                    f"PREFECT_API_URL: the cluster's nodes cannot reach {url}. Give an address "
                    "that they can, or leave it unset."
                ) from None
        yield settings
