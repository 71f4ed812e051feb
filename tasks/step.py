"""What every task has in common: I/O errors are retried, and nothing is cached."""

import logging
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.runtime import task_run

from tasks.display import showing
from tasks.outages import briefly, is_outage
from tasks.tracking.registry import ChampionChanged

P = ParamSpec("P")
R = TypeVar("R")

RETRY_SECONDS = [float(s) for s in os.environ.get("RECSYS_RETRY_SECONDS", "2,10,30,60").split(",")]

log = logging.getLogger(__name__)


def step(run_name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Make a task. Reuse comes from content-addressed folders, which Prefect's cache cannot see."""
    as_task = task(
        task_run_name=run_name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_worth_retrying,
    )
    return lambda function: as_task(_shown(function))


def _shown(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def shown(*args: P.args, **kwargs: P.kwargs) -> R:
        with showing(task_run.name or function.__name__):
            return function(*args, **kwargs)

    return shown


def _worth_retrying(task: Task[Any, Any], run: TaskRun, state: State[Any]) -> bool:
    error = state.result(raise_on_failure=False)
    if retry := isinstance(error, ChampionChanged) or is_outage(error):
        log.warning("%s failed (attempt %d): %s", run.name, run.run_count, briefly(error))
    return retry
