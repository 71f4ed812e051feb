"""Training, scoring, ranking and preparation, side by side with the faster public library."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Annotated, Any
from unittest.mock import patch

import typer

from benchmarks import peers, timings
from benchmarks.accuracy import peer_runs
from benchmarks.bench import Bench, print_table
from benchmarks.fitting import PLAIN
from recsys_core.recipe.modelling import Model

EXAMPLES = ("movies", "beauty", "movies-200", "news")
JOBS = {"training": "samples", "scoring": "rows", "ranking": "requests"}
USUAL_SPINNING = {"GOMP_SPINCOUNT": "300000"}
"""OpenMP's own default, which importing recsys_core lowers. The peers keep it."""


def alone(measure: Callable[..., Any], *arguments: object) -> Any:
    """In a new process, so that neither side inherits the other's allocator or kernels."""
    usual = USUAL_SPINNING if measure in (timings.peer, timings.peer_preparation) else {}
    with patch.dict(os.environ, usual), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def like(library: str, kind: str) -> Model:
    bilinear = (library, kind) == ("torch-rechub", "dien")
    sizes = {"embedding_size": peers.EMBEDDING, "feature_size": peers.EMBEDDING}
    layers = {"attention_layers": peers.ATTENTION, "tower": peers.TOWER}
    attention = {"kind": kind, "attention": "bilinear" if bilinear else "mlp"}
    return Model.model_validate(PLAIN | sizes | layers | attention)


def compare(bench: Bench, example: str, notes: list[str]) -> Iterator[list[str]]:
    with_user = [f"features.user.{bench.recipe(example).data.user}=sparse"]
    theirs = {}
    for kind in ("din", "dien"):
        theirs[kind] = both = {
            n: alone(timings.peer, bench, example, n, kind) for n in peers.LIBRARIES
        }
        library = max(both, key=lambda name: both[name]["training"])
        same = alone(timings.ours, bench, example, with_user, like(library, kind))
        default = alone(timings.ours, bench, example, [], Model(kind=kind))
        for job, unit in JOBS.items():
            best = max(figures[job] for figures in both.values())
            cells = [f"{run[job]:,.0f} (**{run[job] / best:.1f}x**)" for run in (same, default)]
            yield [example, f"{kind.upper()} {job}, {unit}/s", f"{best:,.0f}", *cells]
        notes.append(
            f"{example} {kind}: the faster peer is {library}, with a mean history of "
            f"{both[library]['history']:.1f} against our {same['history']:.1f}; we train at "
            f"{same['flops'] / 1e9:.0f} GFLOP/s"
        )
    if runs := peer_runs(bench, example, train=False):
        best = max(runs, key=lambda run: run["test_auc"])
        figures = theirs[best["kind"]][best["library"]]
        slow = best["epoch"] * figures["rows"] / figures["training"]
        quick = alone(timings.time_to_reach, bench, example, best["test_auc"])
        yield _sooner(
            example, f"Seconds to the best peer's AUC, {best['test_auc']:.3f}", slow, quick
        )


def rows(bench: Bench, examples: Sequence[str], notes: list[str]) -> Iterator[list[str]]:
    for example in examples:
        yield from compare(bench, example, notes)
    sides = (timings.peer_preparation, timings.our_preparation)
    slow, quick = (median(alone(side, bench, "beauty") for _ in range(3)) for side in sides)
    yield _sooner("beauty", "Seconds from the file to samples", slow, quick)


def _sooner(example: str, job: str, slow: float, quick: float) -> list[str]:
    return [example, job, f"{slow:.1f}", "", f"{quick:.2f} (**{slow / quick:.1f}x**)"]


def main(work: Path, examples: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """WORK is the folder of benchmarks.accuracy, whose peer runs give the AUC to reach."""
    notes = [
        f"{n} products: {r / 1e9:.0f} GFLOP/s" for n, r in alone(timings.product_rates).items()
    ]
    header = ["Data", "Job", "Faster peer", "Sized like it", "Our defaults"]
    print_table(header, rows(Bench(work), examples or EXAMPLES, notes))
    print("", *notes, sep="\n")


if __name__ == "__main__":
    typer.run(main)
