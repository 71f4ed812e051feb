"""Leaves no MLflow run open, however a retrain ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tasks.job import Job
from tasks.step import step
from tasks.tracking import runs


@contextmanager
def tracked(job: Job) -> Iterator[None]:
    """What a kill or an outage leaves open, the next retrain's `plan` closes."""
    try:
        yield
    except BaseException as error:
        with suppress(Exception):
            runs.close(job.recipe.name, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    finish(job)


@step("finish")
def finish(job: Job) -> None:
    runs.close(job.recipe.name, "FINISHED")
