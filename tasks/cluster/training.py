"""One model's training on Ray Train's workers.

The leader's progress, log lines and result come back through a queue. So it is the flow's own
process that shows them, and that alone talks to MLflow.
"""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from logging.handlers import QueueHandler
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import ray
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer
from ray.util.queue import Empty, Queue

from recsys_core.card import Fit, Progress
from recsys_core.errors import BadInput
from recsys_core.folders import DRAFT_SUFFIX
from recsys_core.training.replicas import Replicas
from recsys_core.training.train import Assignment, Observer, take_part
from tasks.cluster.connection import on_node
from tasks.cluster.layout import Layout

log = logging.getLogger(__name__)

_NEWS_SECONDS = 0.5


def run_on_workers(assignment: Assignment, observe: Observer, layout: Layout) -> Fit:
    log.info("%s: training on %d worker(s)", assignment.model.name, layout.workers)
    news, fits = Queue(actor_options=on_node(ray.get_runtime_context().get_node_id())), []
    with TemporaryDirectory(DRAFT_SUFFIX, ".", assignment.folder.parent) as storage:
        trainer = _trainer(lambda: _work(assignment, news), layout, storage)
        for item in _while_running(trainer, news):
            match item:
                case Progress():
                    observe(item)
                case logging.LogRecord():
                    logging.getLogger(item.name).handle(item)
                case Fit():
                    fits.append(item)
    return fits[0]


def _trainer(work: Callable[[], None], layout: Layout, storage: str) -> TorchTrainer:
    resources = {"CPU": layout.cpus, "GPU": layout.gpus}
    scaling = ScalingConfig(
        num_workers=layout.workers, use_gpu=bool(layout.gpus), resources_per_worker=resources
    )
    # The step's own retries start the workers again, on the nodes that are left by then.
    never = FailureConfig(max_failures=0, controller_failure_limit=0)  # type: ignore[call-arg]
    run = RunConfig(storage_path=storage, failure_config=never)
    return TorchTrainer(work, scaling_config=scaling, run_config=run)


def _while_running(trainer: TorchTrainer, news: Queue) -> Iterator[Any]:
    ending: Future[None] = Future()
    # A daemon, so that an interrupted flow does not wait for the training to end.
    Thread(target=_fit, args=[trainer, ending], daemon=True).start()
    while not (ending.done() and news.empty()):
        with suppress(Empty):
            yield news.get(timeout=_NEWS_SECONDS)
    ending.result()


def _fit(trainer: TorchTrainer, ending: Future[None]) -> None:
    try:
        trainer.fit()
        ending.set_result(None)
    except TrainingFailedError as error:
        ending.set_exception(_cause(error))
    except BaseException as error:
        ending.set_exception(error)


def _cause(error: TrainingFailedError) -> Exception:
    """What one machine would have raised, or else an outage, after which the step resumes."""
    for failure in getattr(error, "worker_failures", {}).values():
        if isinstance(failure, BadInput | FloatingPointError):
            return failure
    last_line = str(error).strip().splitlines()[-1]
    outage = ConnectionError(f"A training worker failed or did not start: {last_line}")
    outage.__cause__ = error
    return outage


def _work(assignment: Assignment, news: Queue) -> None:
    team, told = Replicas(), 0.0

    def observe(progress: Progress) -> None:
        nonlocal told
        midway = progress.done and not progress.finished
        if team.leads and not (midway and time.monotonic() - told < _NEWS_SECONDS):
            told = time.monotonic()
            news.put(progress)

    if team.leads:
        logging.getLogger("recsys_core").addHandler(QueueHandler(news))
    if fit := take_part(assignment, observe, team):
        news.put(fit)
