"""Prefect tasks on Ray's nodes, through prefect-ray."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import ray
from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.settings import temporary_settings
from prefect_ray import RayTaskRunner
from prefect_ray.context import remote_options
from ray.exceptions import RayError, RayTaskError

from recsys_core.card import Fit
from recsys_core.data.spreading import Spread
from recsys_core.recipe import Recipe
from tasks.cluster.connection import living_nodes
from tasks.cluster.layout import Layout
from tasks.flushing import flush
from tasks.machines import Machines

if TYPE_CHECKING:
    from recsys_core.training.train import Assignment, Observer

T = TypeVar("T")
R = TypeVar("R")


class RayMachines(Machines):
    """`prefect` holds the settings with which a node reaches this run's Prefect server."""

    def __init__(self, recipe: Recipe, runner: RayTaskRunner[Any], prefect: dict[Any, str]) -> None:
        self.recipe, self.runner, self.prefect = recipe, runner, prefect

    @property
    def layout(self) -> Layout:
        """Asked for each time, so that a retry does without a node that was lost."""
        nodes = [node["Resources"] for node in living_nodes()]
        return Layout.of(nodes, self.recipe.cluster.workers, self.recipe.training.device)

    @property
    def spread(self) -> Spread:
        return self._spread

    @property
    def workers(self) -> int:
        return self.layout.workers

    def train(self, assignment: "Assignment", observe: "Observer") -> Fit:
        from tasks.cluster.training import run_on_workers  # torch

        return run_on_workers(assignment, observe, self.layout)

    def each(self, task: Task[..., R], calls: Iterable[dict[str, Any]]) -> Iterator[R]:
        layout = self.layout
        return self._submit(task, calls, layout.cpus, layout.gpus)

    def _spread(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        name = getattr(function, "func", function).__name__.strip("_").replace("_", " ")
        # In a partial, Prefect neither searches nor stores the arguments.
        calls = (
            {"name": f"{name} {number}", "call": partial(function, item)}
            for number, item in enumerate(items, start=1)
        )
        return self._submit(part, calls, cpus=1, gpus=0)

    def _submit(
        self, task: Task[..., Any], calls: Iterable[dict[str, Any]], cpus: int, gpus: int
    ) -> Iterator[Any]:
        task = task.with_options(on_completion=[_deliver], on_failure=[_deliver])
        futures: deque[Any] = deque()
        try:
            for parameters in calls:
                with temporary_settings(self.prefect), remote_options(num_cpus=cpus, num_gpus=gpus):
                    futures.append(self.runner.submit(task, parameters))
            while futures:
                yield _result(futures[0])
                futures.popleft()
        finally:  # after a failure, nothing may go on writing into a folder that is being deleted
            for future in futures:
                ray.cancel(future.wrapped_future, force=True)


@task(task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
def part(name: str, call: Callable[[], Any]) -> Any:
    """Ray runs it again if its process dies. After an I/O error, its step as a whole is retried."""
    return call()


def _deliver(task: Task[Any, Any], task_run: object, state: object) -> None:
    """A task's hook: the flow may end, and this process with it, as soon as the task returns."""
    flush()


def _result(future: Any) -> Any:
    try:
        return future.result()
    except RayTaskError:
        raise
    except RayError as error:
        raise ConnectionError(f"The cluster lost a task: {error}") from None
