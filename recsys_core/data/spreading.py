"""The one seam at which work on files and parts can leave this process."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Spread(Protocol):
    """Like `map`, or a pool's `map`: the function's results, in the items' order.

    Functions, items and results are small and can be pickled. A call touches only files under the
    workspace's root, and may be repeated.
    """

    def __call__(
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterable[Result]: ...
