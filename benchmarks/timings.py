"""The measurements of benchmarks/speed.py. Each runs in a process of its own."""

import os
import time
from contextlib import suppress
from itertools import islice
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


def peer(bench: Bench, example: str, library: str, kind: str) -> dict[str, float]:
    samples = Samples.read(bench.exported(example))
    model, test = Peer(library, kind, samples), samples.test
    training = median(rows / took for rows, took in islice(model.epoch(), 3, 25))
    batches = list(islice(model.batches(test), 9))
    scoring = BATCH / median(seconds(lambda b=batch: model.score(b)) for batch in batches * 2)
    request = next(model.batches(test, test["hist_len"].argmax().repeat(CANDIDATES)))
    request |= {name: test[name][:CANDIDATES] for name in ("item", "category")}
    return {
        "training": training,
        "scoring": scoring,
        "ranking": 1 / seconds(lambda: model.score(request), 15),
        "history": samples.train["hist_len"].float().mean().item(),
        "rows": len(samples.train["label"]),
    }


def ours(bench: Bench, example: str, overrides: list[str], model: Model) -> dict[str, float]:
    os.environ["PATH"] = ""  # no compiler is within reach
    recipe = bench.recipe(example, overrides)
    dataset = bench.dataset(recipe)
    trainer = Trainer(dataset, model, recipe.training)
    for epoch in (1, 2, 3):
        trainer.epoch(dataset.training(0, epoch), dataset.rows["train"], lambda done: None)
    steady = trainer.curve[1:]
    training = sum(point.samples for point in steady) / sum(point.seconds for point in steady)
    scorer = Scorer(trainer.average, trainer.batcher, dataset.counters.final)
    test, train = next(dataset.held_out("test")), next(dataset.training(0, 1))
    request = _request(test)
    return {
        "training": training,
        "scoring": test.samples / seconds(lambda: scorer.scores(test), 3),
        "ranking": 1 / seconds(lambda: scorer.scores(request), 15),
        "history": float(train.rows.values["length"].mean()),
        "flops": training * _flops_per_sample(trainer, next(train.split(BATCH))),
    }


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


def _flops_per_sample(trainer: Trainer, batch: Segments) -> float:
    in_place = {torch.ops.aten.addmm_: lambda _, a, b, **rest: 2 * a[0] * a[1] * b[1]}
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        trainer.step(batch, np.random.default_rng(0))
    return counter.get_total_flops() / batch.samples
