"""Two machines that see each other and nothing else: network namespaces joined by a veth pair.

They have no route out and no DNS. Each has a /mnt of its own, and shares all other folders.
"""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pytest

from tests.commands import eventually


def ip(*arguments):
    return subprocess.check_output(["ip", *arguments], text=True, stderr=subprocess.STDOUT)


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    names: Path

    def command(self, *words):
        """`ip netns exec` gives each command its own mounts."""
        mounts = 'mount --bind "$0" /etc/nsswitch.conf && mount -t tmpfs none /mnt && exec "$@"'
        inside = ["ip", "netns", "exec", self.name, "sh", "-c", mounts, self.names]
        return [*map(str, [*inside, *words])]

    def processes(self):
        """The command line of each, by its id. All were started by whoever made the namespace."""
        found = {}
        for pid in ip("netns", "pids", self.name).split():
            with suppress(OSError):
                found[int(pid)] = Path(f"/proc/{pid}/cmdline").read_text()
        return found

    def switch_off(self):
        def emptied():
            for pid in (pids := self.processes()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        eventually(emptied)


@contextmanager
def two_hosts(folder):
    (names := folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    hosts = [Host(f"recsys-{uuid4().hex[:8]}", f"192.0.2.{n}", names) for n in (1, 2)]
    with ExitStack() as stack:
        try:
            for host in hosts:
                ip("netns", "add", host.name)
                stack.callback(ip, "netns", "delete", host.name)
                stack.callback(host.switch_off)
            ends = [["name", "wire", "netns", host.name] for host in hosts]
            ip("link", "add", *ends[0], "type", "veth", "peer", *ends[1])
        except (OSError, subprocess.CalledProcessError) as error:
            if os.environ.get("RECSYS_TEST_NAMESPACES") == "required":
                raise
            pytest.skip(f"network namespaces need root and iproute2: {error}")
        for host in hosts:
            ip("-n", host.name, "address", "add", f"{host.address}/24", "dev", "wire")
            for device in "lo", "wire":
                ip("-n", host.name, "link", "set", device, "up")
        yield hosts
