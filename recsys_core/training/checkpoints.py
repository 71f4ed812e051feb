"""What a training keeps on disk until it ends.

checkpoint.safetensors    the network, its average, the optimizer and the curve, after an epoch
best-N.safetensors        the average after epoch N, the best so far
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from recsys_core.card import Point
from recsys_core.folders import drafting


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    @property
    def latest(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    def write(self, state: nn.Module, average: nn.Module, curve: Sequence[Point]) -> None:
        """In an order that leaves `latest` the best epoch of its own curve, wherever it is cut."""
        if _best(curve) is curve[-1]:
            _save(average, self._of_best(curve), curve)
        _save(state, self.latest, curve)
        for beaten in set(self.folder.glob("best-*")) - {self._of_best(curve)}:
            beaten.unlink()

    def read(self, state: nn.Module) -> list[Point]:
        return _load(state, self.latest)

    def read_best(self, network: nn.Module, curve: Sequence[Point]) -> None:
        _load(network, self._of_best(curve))

    def delete(self) -> None:
        for path in self.latest, *self.folder.glob("best-*"):
            path.unlink()

    def _of_best(self, curve: Sequence[Point]) -> Path:
        return self.folder / f"best-{_best(curve).epoch}.safetensors"


def _best(curve: Sequence[Point]) -> Point:
    return max(curve, key=lambda point: point.valid_auc)


def _save(module: nn.Module, path: Path, curve: Sequence[Point]) -> None:
    points = json.dumps([point.model_dump() for point in curve])
    with drafting(path) as draft:
        save_file(module.state_dict(), draft, metadata={"curve": points})


def _load(module: nn.Module, path: Path) -> list[Point]:
    module.load_state_dict(load_file(path))
    with safe_open(path, "pt") as file:
        return [Point(**point) for point in json.loads(file.metadata()["curve"])]
