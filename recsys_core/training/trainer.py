"""The training loop, one epoch at a time. It is the same on one machine and on several."""

import copy
import time
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import torch
from torch import nn

from recsys_core import machine, metrics
from recsys_core.batching import Batcher
from recsys_core.card import Point
from recsys_core.data.dataset import Dataset
from recsys_core.data.segments import Segments
from recsys_core.data.streaming import even_batches
from recsys_core.memory import reuse_memory
from recsys_core.models.network import Network
from recsys_core.recipe.modelling import Model, Training
from recsys_core.scoring import Scorer, sigmoid
from recsys_core.training.checkpoints import Checkpoints
from recsys_core.training.hiding import Hiding
from recsys_core.training.objective import Objective
from recsys_core.training.optimizer import Optimizer
from recsys_core.training.team import Team

_LARGEST_BATCH, _SMALLEST_BATCH, _FEWEST_STEPS = 1024, 16, 64
_LEAST_GAIN = 2e-4
_AVERAGED_POINTS = 16
"""How many snapshots of the weights fall within the span of their moving average."""


class Trainer:
    """Trains `network`, and validates its moving `average`."""

    def __init__(
        self,
        dataset: Dataset,
        model: Model,
        settings: Training,
        team: Team | None = None,
        initialise: Callable[[Network], None] | None = None,
    ) -> None:
        reuse_memory()
        self.dataset, self.settings, self.team = dataset, settings, team or Team()
        self.device = self.team.device(settings.device)
        self.batcher = Batcher(dataset.encoder, model.signals, self.device)
        torch.manual_seed(settings.seed)
        self.network = Network(self.batcher.inputs(), model).to(self.device)
        if initialise:  # first, so that what it loads is gone before the copies below are made
            initialise(self.network)
        self.average = copy.deepcopy(self.network)
        self.optimizer = Optimizer(self.network, dataset.encoder, settings)
        self.team.enlist(self.network)
        hiding = Hiding(self.network, self.batcher) if self.team.size > 1 else None
        dtype = machine.pick_precision(settings.precision, self.device)
        self.objective = Objective(dataset, self.batcher, dtype, settings.freshness, hiding)
        self.curve: list[Point] = []
        fitting = max(_SMALLEST_BATCH, dataset.rows["train"] // _FEWEST_STEPS)
        self.batch_size = settings.batch_size or min(_LARGEST_BATCH, fitting)
        self.labels = np.concatenate([rows["label"] for rows in dataset.parts("valid-rows")])

    @property
    def finished(self) -> bool:
        aucs, patience = [point.valid_auc for point in self.curve], self.settings.patience
        stalled = len(aucs) > patience and max(aucs) < max(aucs[:-patience]) + _LEAST_GAIN
        return stalled or len(aucs) >= self.settings.epochs

    def epoch(
        self, parts: Iterable[Segments], samples: int, report: Callable[[int], None]
    ) -> Point:
        """One pass over about `samples` rows. Seeded by its number, so that it can be redone."""
        # Hands on what the leader resumed from, and ends any drift between unlike processors.
        self.team.follow(self._state())
        number = len(self.curve) + 1
        random = np.random.default_rng([self.settings.seed, number, 0])
        torch.manual_seed(int(random.integers(2**62)))
        span = self.settings.averaging * samples / self.batch_size
        every = max(1, round(span / _AVERAGED_POINTS))
        started, done, total = time.perf_counter(), 0, torch.zeros((), device=self.device)
        for step, batch in enumerate(even_batches(parts, self.batch_size), start=1):
            total += self.step(batch, random) * batch.samples
            done += batch.samples
            if step % every == 0:
                # Early on, a plain mean: the random start must not linger in the average.
                so_far = step + (number - 1) * samples / self.batch_size
                self._blend(min(1, every / max(1, min(span, so_far / 2))))
            report(done)
        loss = total.item() / done
        seconds = time.perf_counter() - started
        return self._validate(number, loss, seconds, done)

    def step(self, segments: Segments, random: np.random.Generator) -> torch.Tensor:
        """Every worker is given the whole batch."""
        own = self.objective.backward(self.network, self.team.share(segments), random)
        loss = self.team.pool(own)
        self.optimizer.step()
        return loss

    def valid_logits(self) -> np.ndarray:
        """The average's. The workers take the parts in turn."""
        team, count = self.team, self.dataset.manifest.parts
        scorer = Scorer(self.average, self.batcher, self.dataset.counters.final)
        parts = enumerate(self._only_valid_part if count == 1 else self.dataset.held_out("valid"))
        found = team.gathered([scorer.logits(p) for n, p in parts if n % team.size == team.rank])
        return np.concatenate([found[n % team.size][n // team.size] for n in range(count)])

    @cached_property
    def _only_valid_part(self) -> list[Segments]:
        return list(self.dataset.held_out("valid"))

    def _blend(self, share: float) -> None:
        averages, weights = (net.state_dict().values() for net in (self.average, self.network))
        for average, weight in zip(averages, weights, strict=True):
            average.lerp_(weight, share)

    def _validate(self, epoch: int, loss: float, seconds: float, samples: int) -> Point:
        logits = self.valid_logits()
        auc = metrics.auc(self.labels, logits)
        point = Point(
            epoch=epoch,
            train_loss=loss,
            valid_auc=auc,
            valid_logloss=metrics.log_loss(self.labels, sigmoid(logits)),
            seconds=seconds,
            samples=samples,
        )
        if not np.isfinite([auc, loss]).all():
            raise FloatingPointError(
                f"{self.network.options.name} diverged in epoch {epoch}. "
                "Lower training.learning_rate and training.embedding_rate."
            )
        self.curve.append(point)
        return point

    def save(self, checkpoints: Checkpoints) -> None:
        if self.team.leads:
            checkpoints.write(self._state(), self.average, self.curve)

    def resume(self, checkpoints: Checkpoints) -> None:
        """Where there is a checkpoint. It may be that of a team of another size."""
        if self.team.leads and checkpoints.latest.exists():
            self.curve = checkpoints.read(self._state())
        self.curve = self.team.gathered(self.curve)[0]

    def recall_best(self, checkpoints: Checkpoints) -> None:
        """Put the best epoch's weights in `average`, which ends the training."""
        if self.team.leads:
            checkpoints.read_best(self.average, self.curve)
        self.team.follow(self.average)

    def _state(self) -> nn.Module:
        return nn.ModuleList([self.network, self.average, self.optimizer])
