"""Test AUC of the model that `recsys run` picks, beside the baselines and the public libraries."""

from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Annotated

import typer

from benchmarks.bench import Bench, print_table
from benchmarks.fitting import SEEDS, once
from benchmarks.peers import LIBRARIES, Peer, Samples
from recsys_core import metrics
from recsys_core.baselines import baselines

EXAMPLES = ["movies", "beauty", "tweets", "retail", "news"]
RATES = (1e-3, 3e-3)


def picked(bench: Bench, example: str) -> list[dict[str, float]]:
    """For each seed, the figures of whichever default model is the better on validation."""
    recipe = bench.recipe(example)
    dataset = bench.dataset(recipe)
    runs = [
        [
            bench.remembered(f"{example}-{m.name}-{seed}", partial(once, dataset, recipe, m, seed))
            for m in recipe.models
        ]
        for seed in SEEDS
    ]
    return [max(models, key=lambda run: run["valid_auc"]) for models in runs]


def baseline_aucs(bench: Bench, example: str) -> dict[str, float]:
    dataset = bench.dataset(bench.recipe(example))
    labels = dataset.held_out_rows("test")["label"].to_numpy()
    return {name: metrics.auc(labels, scores) for name, scores in baselines(dataset).items()}


def peer_runs(bench: Bench, example: str, train: bool) -> list[dict]:
    """Each library's DIN and DIEN at each rate: all of them, or those already measured."""
    samples, runs = Samples.read(bench.exported(example)) if train else None, []
    for library, kind, rate in product(LIBRARIES, ("din", "dien"), RATES):
        name = f"peer-{example}-{library}-{kind}-{rate}"
        if samples:
            bench.remembered(name, Peer(library, kind, samples, rate).fit)
        if run := bench.recalled(name):
            runs.append(run | {"library": library, "kind": kind})
    return runs


def row(bench: Bench, example: str, train_peers: bool) -> list[str]:
    ours = picked(bench, example)
    aucs = [run["test_auc"] for run in ours]
    simple = bench.remembered(f"{example}-baselines", partial(baseline_aucs, bench, example))
    peers = peer_runs(bench, example, train_peers)
    best = [
        max((run["test_auc"] for run in peers if run["library"] == library), default=float("nan"))
        for library in LIBRARIES
    ]
    return [
        example,
        f"**{mean(aucs):.4f}** ({min(aucs):.4f} to {max(aucs):.4f})",
        f"{mean(run['test_ece'] for run in ours):.3f}",
        *(f"{auc:.4f}" for auc in (simple["trees"], simple["popularity"], *best)),
        f"{len(peers)} of {len(LIBRARIES) * 2 * len(RATES)}",
    ]


def main(
    work: Path,
    examples: Annotated[list[str] | None, typer.Argument()] = None,
    train_peers: bool = True,
) -> None:
    """WORK keeps finished runs, so that the benchmark can be stopped and taken up again."""
    header = ["Data", "recsys", "ECE", "`trees`", "`popularity`", *LIBRARIES, "Peer runs"]
    print_table(header, (row(Bench(work), name, train_peers) for name in examples or EXAMPLES))


if __name__ == "__main__":
    typer.run(main)
