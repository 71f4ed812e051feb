"""The measurements of benchmarks/speed.py. Each runs in a process of its own."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, cycle, islice
from math import prod
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.bench import Bench, seconds
from benchmarks.peers import BATCH, Peer, Samples
from recsys_core import metrics
from recsys_core.data.dataset import Dataset
from recsys_core.data.ingest import ingest
from recsys_core.data.ragged import Ragged, take
from recsys_core.data.segments import Segments
from recsys_core.recipe.modelling import Model
from recsys_core.scoring import Scorer
from recsys_core.training.trainer import Trainer

CANDIDATES = 500
_TURN = 0.6
"""Work is repeated for about this many seconds."""
_UNCOUNTED = {
    torch.ops.aten.addmm_: lambda y, x, *_, **__: 2 * prod(y) * x[1],
    torch.ops.mkldnn._linear_pointwise: lambda x, weight, *_, **__: 2 * prod(x) * weight[0],
    torch.ops.mkldnn._convolution_pointwise_: lambda y, x, *_, **__: 2 * prod(y) * x[1],
}
"""The operations of the products that torch's counter passes over, from their arguments' shapes."""


class Theirs:
    """A peer's rates. Making its batches is not counted."""

    def __init__(self, bench: Bench, example: str, library: str, kind: str) -> None:
        self.samples = Samples.read(bench.exported(example))
        self.model, test = Peer(library, kind, self.samples), self.samples.test
        self.steps = chain.from_iterable(iter(self.model.epoch, None))
        self.batches = cycle(islice(self.model.batches(test), 9))
        self.request = next(self.model.batches(test, test["hist_len"].argmax().repeat(CANDIDATES)))
        self.request |= {name: test[name][:CANDIDATES] for name in ("item", "category")}

    def training(self) -> float:
        self.model.network.train()  # scoring may have come between two steps of an epoch
        return median(rows / took for rows, took in islice(self.steps, 7))

    def scoring(self) -> float:
        return BATCH * _rate(lambda: self.model.score(next(self.batches)))

    def ranking(self) -> float:
        return _rate(lambda: self.model.score(self.request))

    def history(self) -> float:
        return self.samples.train["hist_len"].float().mean().item()


class Ours:
    """Our rates, from stored segments on. A turn of training is a whole epoch."""

    def __init__(self, bench: Bench, example: str, overrides: list[str], model: Model) -> None:
        os.environ["PATH"] = ""  # no compiler is within reach
        recipe = bench.recipe(example, overrides)
        self.dataset = bench.dataset(recipe)
        self.trainer = trainer = Trainer(self.dataset, model, recipe.training)
        self.scorer = Scorer(trainer.average, trainer.batcher, self.dataset.counters.final)
        self.test = next(self.dataset.held_out("test"))
        self.request = _request(self.test)

    def training(self) -> float:
        parts = self.dataset.training(0, len(self.trainer.curve) + 1)
        point = self.trainer.epoch(parts, self.dataset.rows["train"], lambda done: None)
        return point.samples / point.seconds

    def scoring(self) -> float:
        return self.test.samples * _rate(lambda: self.scorer.scores(self.test))

    def ranking(self) -> float:
        return _rate(lambda: self.scorer.scores(self.request))

    def history(self) -> float:
        return float(next(self.dataset.training(0, 1)).rows.values["length"].mean())

    def flops_per_sample(self) -> float:
        batch = next(next(self.dataset.training(0, 1)).split(BATCH))
        with FlopCounterMode(display=False, custom_mapping=_UNCOUNTED) as counter:
            self.trainer.step(batch, np.random.default_rng(0))
        return counter.get_total_flops() / batch.samples


def time_to_reach(bench: Bench, example: str, target: float) -> float:
    """Seconds of training, from a cold start, until the default DIN's test AUC is `target`."""
    recipe = bench.recipe(example)
    dataset = bench.dataset(recipe)
    trainer = Trainer(dataset, recipe.models[0], recipe.training)
    rows, spent, looked = dataset.rows["train"], 0.0, 0

    def look(done: int) -> None:
        nonlocal spent, started, looked
        if (tenth := done * 10 // rows) != looked:
            spent, looked = spent + time.perf_counter() - started, tenth
            if _test_auc(trainer, dataset) >= target:
                raise StopIteration
            started = time.perf_counter()

    with suppress(StopIteration):
        while not trainer.finished:
            started = time.perf_counter()
            trainer.epoch(dataset.training(0, len(trainer.curve) + 1), rows, look)
        return float("inf")
    return spent


def our_preparation(bench: Bench, example: str) -> float:
    """From the file to the first epoch's shuffled segments, negatives included."""

    def prepare() -> None:
        with TemporaryDirectory() as root:
            next(ingest(bench.recipe(example), Path(root)).training(0, 1))

    return seconds(prepare)


def peer_preparation(bench: Bench, example: str) -> float:
    from torch_rechub.utils.data import generate_seq_feature

    recipe = bench.recipe(example)
    columns = recipe.data.user, recipe.data.item, recipe.data.time, list(recipe.features.item)
    return seconds(lambda: generate_seq_feature(pd.read_csv(recipe.data.path), *columns))


def product_rates() -> dict[str, float]:
    """Floating-point operations a second in one large matrix product."""
    rates = {}
    for dtype in ("float32", "bfloat16"):
        square = torch.randn(2048, 2048).to(getattr(torch, dtype))
        rates[dtype] = 2 * 2048**3 / seconds(lambda m=square: m @ m, 5)
    return rates


def _rate(work: Callable[[], object]) -> float:
    """Calls a second, going by the median one."""
    return 1 / seconds(work, max(3, round(_TURN / seconds(work))))


def _request(test: Segments) -> Segments:
    """The longest history, with many candidates."""
    starts, lengths = test.spans(0)
    longest = lengths.argmax(keepdims=True)
    rows = take(test.rows.values, np.arange(CANDIDATES)) | {"index": np.arange(CANDIDATES)}
    rows["skip"][:], rows["length"][:] = 0, lengths[longest]
    rows["time"][:] = test.rows.values["time"][longest]
    history = Ragged.gather(test.histories[0].values, starts[longest], lengths[longest])
    return Segments(Ragged(rows, np.array([0, CANDIDATES])), (history,))


def _test_auc(trainer: Trainer, dataset: Dataset) -> float:
    scorer = Scorer(trainer.average, trainer.batcher, dataset.counters.final)
    scores = np.concatenate([scorer.scores(part) for part in dataset.held_out("test")])
    return metrics.auc(dataset.held_out_rows("test")["label"].to_numpy(), scores)
