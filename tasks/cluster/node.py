"""`ray start`, without Ray's look-ups and reports, and with Gloo on the right network."""

import os
from pathlib import Path
from unittest.mock import patch

from ray._private import ray_constants, services
from ray._private.node import Node
from ray.scripts.scripts import start

# isort: split
import psutil  # Ray brings its own copy

from recsys_core.errors import BadInput

_BOOTSTRAP = "# While this file exists, Ray asks no cloud metadata service where it runs.\n{}\n"
_NO_TPU = '--resources={"TPU": 0}'
"""Finding what might be one, Ray would ask Google's metadata service about it."""


def run_node(ip: str, head: str, options: list[str]) -> None:
    # Gloo would go by the host's name, which on Debian stands for a loopback address.
    os.environ.setdefault("GLOO_SOCKET_IFNAME", _interface(ip))
    if not head and not (bootstrap := Path.home() / "ray_bootstrap_config.yaml").exists():
        bootstrap.write_text(_BOOTSTRAP)
    role = f"--address={head}" if head else "--head"
    # `ray start` has no options for these.
    with (
        # Even when given its address, it would look for it.
        patch.object(services, "get_node_ip_address", lambda address=None: ip),
        # The setting that keeps its children from looking would keep it from joining a cluster.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", True),
        # Flows need no Ray Client, whose server takes down a node that is slow to start.
        patch.object(Node, "start_ray_client_server", lambda node: None),
    ):
        start.main([role, f"--node-ip-address={ip}", "--block", _NO_TPU, *options], "recsys node")


def _interface(ip: str) -> str:
    own = {
        a.address: name for name, some in psutil.net_if_addrs().items() for a in some if a.netmask
    }
    if ip not in own or ip.startswith("127."):
        choices = ", ".join(a for a in own if ":" not in a and not a.startswith("127."))
        raise BadInput(
            f"Other nodes cannot reach this machine at {ip}. It has: {choices or 'none'}."
        )
    return own[ip]
