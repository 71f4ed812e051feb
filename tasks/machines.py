"""Where the heavy steps do their work. `tasks/cluster/` has the same for a Ray cluster."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from prefect import Task

from recsys_core.card import Fit
from recsys_core.data.spreading import Spread

if TYPE_CHECKING:
    from recsys_core.training.train import Assignment, Observer

R = TypeVar("R")


class Machines:
    """This machine alone."""

    @property
    def spread(self) -> Spread:
        """For the parts of a log, or of a file to score."""
        return map

    @property
    def workers(self) -> int:
        return 1

    def train(self, assignment: "Assignment", observe: "Observer") -> Fit:
        """One model, on all the workers."""
        from recsys_core.training.train import run_here  # torch

        return run_here(assignment, observe)

    def each(self, task: Task[..., R], calls: Iterable[dict[str, Any]]) -> Iterator[R]:
        """Run a task with each set of parameters, on one worker apiece. Results come in order."""
        return (task(**parameters) for parameters in calls)
