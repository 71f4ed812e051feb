"""`recsys node`."""

from typing import Annotated

import typer

Ip = Annotated[str, typer.Argument(metavar="IP", help="This machine's address in the cluster.")]
Join = Annotated[
    str, typer.Option(metavar="HOST:PORT", help="The head node. Left out, this is the head.")
]
Options = Annotated[
    list[str] | None, typer.Argument(metavar="[-- OPTIONS]", help="Passed on to `ray start`.")
]


def node(ip: Ip, options: Options = None, join: Join = "") -> None:
    """Run a Ray node that reports to nobody, until stopped."""
    from tasks.cluster import require_ray

    require_ray()
    from tasks.cluster.node import run_node

    run_node(ip, join, options or [])
