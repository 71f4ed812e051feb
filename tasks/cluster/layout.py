"""How the nodes' processors are shared out among workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from recsys_core.errors import BadInput


@dataclass(frozen=True)
class Layout:
    workers: int
    cpus: int
    """For each worker."""
    gpus: int
    """Likewise: 0 or 1."""

    @classmethod
    def of(cls, nodes: Sequence[Mapping[str, float]], workers: int | None, device: str) -> Self:
        """From each node's Ray resources. Where `workers` do not fit, as many as do."""
        gpus = int(device != "cpu" and any(node.get("GPU") for node in nodes))
        if device.startswith("cuda") and not gpus:
            raise BadInput(f"training.device: the cluster has no {device}. Use `auto` or `cpu`.")

        def room(cpus: int) -> int:
            fits = [node.get("CPU", 0) // cpus for node in nodes]
            return int(sum(map(min, fits, [n.get("GPU", 0) for n in nodes]) if gpus else fits))

        if not room(1):
            raise BadInput("cluster.address: no node offers a CPU. Start one that does.")
        usual = room(1) if gpus else sum(node.get("CPU", 0) >= 1 for node in nodes)
        count, cpus = min(workers or usual, room(1)), 1
        while room(cpus + 1) >= count:
            cpus += 1
        return cls(count, cpus, gpus)
