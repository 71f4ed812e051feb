"""Work in a process of its own, so that no side inherits another's allocator or kernels."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

_USUAL_SPINNING = {"GOMP_SPINCOUNT": "300000"}
"""OpenMP's own default, which importing recsys_core lowers. The peers keep it."""

_resident: Any = None


class Apart(ProcessPoolExecutor):
    """A new process that keeps what `make` returns."""

    def __init__(self, make: Callable[..., Any], *arguments: object, peer: bool = False) -> None:
        super().__init__(1, get_context("spawn"))
        with patch.dict(os.environ, _USUAL_SPINNING if peer else {}):
            self.submit(_settle, make, *arguments).result()

    def call(self, method: str | None) -> Any:
        """One of its methods' result or, without a name, the thing itself."""
        return self.submit(_call, method).result()


def alone(measure: Callable[..., Any], *arguments: object, peer: bool = False) -> Any:
    with Apart(measure, *arguments, peer=peer) as process:
        return process.call(None)


def _settle(make: Callable[..., Any], *arguments: object) -> None:
    global _resident
    _resident = make(*arguments)


def _call(method: str | None) -> Any:
    return getattr(_resident, method)() if method else _resident
