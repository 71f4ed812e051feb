"""The training loop, one epoch at a time, and its checkpoint."""

import copy
import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional as F

from recsys_core import machine, metrics
from recsys_core.batching import Batcher
from recsys_core.card import Point
from recsys_core.data.dataset import Dataset
from recsys_core.data.segments import Segments
from recsys_core.folders import drafting
from recsys_core.models.contrast import contrastive_loss
from recsys_core.models.network import Network
from recsys_core.recipe.modelling import Model, Training
from recsys_core.scoring import Scorer, sigmoid
from recsys_core.training.optimizer import Optimizer

_LARGEST_BATCH, _SMALLEST_BATCH, _FEWEST_STEPS = 1024, 16, 64
_LEAST_GAIN = 2e-4
_AVERAGED_POINTS = 16
"""How many snapshots of the weights fall within the span of their moving average."""


class Trainer:
    """Trains `network`, validates its moving `average`, and keeps the `best` of those."""

    def __init__(self, dataset: Dataset, model: Model, settings: Training) -> None:
        machine.reuse_memory()
        self.dataset, self.settings = dataset, settings
        self.device = machine.pick_device(settings.device)
        self.dtype = machine.pick_precision(settings.precision, self.device)
        self.batcher = Batcher(dataset.encoder, model.signals, self.device)
        torch.manual_seed(settings.seed)
        self.network = Network(self.batcher.inputs(), model).to(self.device)
        self.average, self.best = copy.deepcopy(self.network), copy.deepcopy(self.network)
        self.optimizer = Optimizer(self.network, dataset.encoder, settings)
        self.curve: list[Point] = []
        fitting = max(_SMALLEST_BATCH, dataset.rows["train"] // _FEWEST_STEPS)
        self.batch_size = settings.batch_size or min(_LARGEST_BATCH, fitting)
        self.labels = dataset.held_out_rows("valid")["label"].to_numpy()
        self.valid = list(dataset.held_out("valid"))

    @property
    def finished(self) -> bool:
        aucs, patience = [point.valid_auc for point in self.curve], self.settings.patience
        stalled = len(aucs) > patience and max(aucs) < max(aucs[:-patience]) + _LEAST_GAIN
        return stalled or len(aucs) >= self.settings.epochs

    def epoch(
        self, parts: Iterable[Segments], samples: int, report: Callable[[int], None]
    ) -> Point:
        """One pass over about `samples` rows. Seeded by its number, so that it can be redone."""
        number = len(self.curve) + 1
        random = np.random.default_rng([self.settings.seed, number, 0])
        torch.manual_seed(int(random.integers(2**62)))
        span = self.settings.averaging * samples / self.batch_size
        every = max(1, round(span / _AVERAGED_POINTS))
        started, done, total = time.perf_counter(), 0, torch.zeros((), device=self.device)
        batches = (batch for part in parts for batch in part.split(self.batch_size))
        for step, batch in enumerate(batches, start=1):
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
        rows, batch = segments.rows.values, self.batcher(segments, random)
        output = self.network(batch, self.dtype)
        labels = torch.from_numpy(rows["label"].astype(np.float32)).to(self.device)
        loss = F.binary_cross_entropy_with_logits(
            output.logits, labels, self._weights(rows["time"])
        )
        total = loss + output.auxiliary_loss
        if self.dataset.sampled and (weight := self.network.options.contrastive):
            for items, history in zip(output.pasts, batch.histories, strict=True):
                contrast = contrastive_loss(output.candidates, items, history.pairs, rows["label"])
                total = total + weight * contrast
        total.backward()
        self.optimizer.step()
        return loss.detach()

    def _weights(self, times: np.ndarray) -> torch.Tensor | None:
        """Newer rows count for more, because the rows to be scored are newer still."""
        overview = self.dataset.overview
        first, last = overview.splits["train"].first_time, overview.splits["train"].last_time
        if overview.split_by != "time" or first is None or last is None:
            return None
        weights = ((times - first) / max(1, last - first) + 0.05) ** self.settings.freshness
        return torch.from_numpy((weights / weights.mean()).astype(np.float32)).to(self.device)

    def valid_logits(self, network: Network) -> np.ndarray:
        scorer = Scorer(network, self.batcher, self.dataset.counters.final)
        return np.concatenate([scorer.logits(part) for part in self.valid])

    def _blend(self, share: float) -> None:
        averages, weights = (net.state_dict().values() for net in (self.average, self.network))
        for average, weight in zip(averages, weights, strict=True):
            average.lerp_(weight, share)

    def _validate(self, epoch: int, loss: float, seconds: float, samples: int) -> Point:
        logits = self.valid_logits(self.average)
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
        if all(auc > earlier.valid_auc for earlier in self.curve):
            self.best.load_state_dict(self.average.state_dict())
        self.curve.append(point)
        return point

    def save(self, path: Path) -> None:
        curve = json.dumps([point.model_dump() for point in self.curve])
        with drafting(path) as draft:
            save_file(self._state().state_dict(), draft, metadata={"curve": curve})

    def resume(self, path: Path) -> None:
        self._state().load_state_dict(load_file(path))
        with safe_open(path, "pt") as file:
            self.curve = [Point(**point) for point in json.loads(file.metadata()["curve"])]

    def _state(self) -> nn.Module:
        return nn.ModuleList([self.network, self.average, self.best, self.optimizer])
