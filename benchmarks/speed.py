"""Training, scoring, ranking and preparation, side by side with the faster public library."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import product
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from benchmarks import peers, timings
from benchmarks.accuracy import peer_runs
from benchmarks.apart import Apart, alone
from benchmarks.bench import Bench, print_table
from benchmarks.fitting import PLAIN
from recsys_core.recipe import Recipe
from recsys_core.recipe.modelling import Model

EXAMPLES = ("movies", "beauty", "movies-200", "news")
JOBS = {"training": "samples", "scoring": "rows", "ranking": "requests"}
TURNS = 5


def like(library: str, kind: str, recipe: Recipe) -> tuple[list[str], Model]:
    """The overrides and the model that have a peer's inputs and sizes."""
    category = dict.fromkeys(list(recipe.features.item)[:1], "sparse")
    features = {"user": {recipe.data.user: "sparse"}, "item": category}
    item = peers.EMBEDDING * (2 - len(category))  # a peer embeds a category even where none varies
    sizes = {"embedding_size": item, "feature_size": peers.EMBEDDING}
    layers = {"attention_layers": peers.ATTENTION, "tower": peers.TOWER}
    bilinear = (library, kind) == ("torch-rechub", "dien")
    attention = {"attention": "bilinear" if bilinear else "mlp", "softmax": kind == "dien"}
    model = Model.model_validate(PLAIN | sizes | layers | attention | {"kind": kind})
    return [f"features={json.dumps(features)}"], model


def in_turns(sides: dict[str, Apart], job: str, turns: int = TURNS) -> dict[str, float]:
    """Each side's median rate. They alternate, so that a slow spell of the machine meets all."""
    _, *warm = ([side.call(job) for side in sides.values()] for _ in range(1 + turns))
    return dict(zip(sides, map(median, zip(*warm, strict=True)), strict=True))


def compare(bench: Bench, example: str, kind: str, notes: list[str]) -> Iterator[list[str]]:
    with ExitStack() as stack:
        sides = {
            name: stack.enter_context(Apart(timings.Theirs, bench, example, name, kind, peer=True))
            for name in peers.LIBRARIES
        }
        trial = in_turns(sides, "training", turns=1)
        library = max(trial, key=trial.__getitem__)
        same = like(library, kind, bench.recipe(example))
        ours = {"same": same, "default": ([], Model(kind=kind))}
        for name, settings in ours.items():
            sides[name] = stack.enter_context(Apart(timings.Ours, bench, example, *settings))

        rates = {job: in_turns(sides, job) for job in JOBS}
        for job, rate in rates.items():
            best = max(rate[name] for name in peers.LIBRARIES)
            cells = [f"{rate[name]:,.0f} (**{rate[name] / best:.1f}x**)" for name in ours]
            yield [example, f"{kind.upper()} {job}, {JOBS[job]}/s", f"{best:,.0f}", *cells]
        flops = rates["training"]["same"] * sides["same"].call("flops_per_sample")
        notes.append(
            f"{example} {kind}: the faster peer is {library}, with a mean history of "
            f"{sides[library].call('history'):.1f} against our {sides['same'].call('history'):.1f}"
            f"; we train at {flops / 1e9:.0f} GFLOP/s"
        )
    yield from race(bench, example, kind, rates["training"])


def race(bench: Bench, example: str, kind: str, rates: dict[str, float]) -> Iterator[list[str]]:
    """The time to the peers' best AUC, if it was a model of this kind that reached it."""
    best = max(peer_runs(bench, example, train=False), key=itemgetter("test_auc"), default=None)
    if best and best["kind"] == kind:
        samples = best["epoch"] * bench.dataset(bench.recipe(example)).rows["train"]
        quick = alone(timings.time_to_reach, bench, example, best["test_auc"])
        job = f"Seconds to the best peer's AUC, {best['test_auc']:.3f}"
        yield _sooner(example, job, samples / rates[best["library"]], quick)


def rows(bench: Bench, examples: Sequence[str], notes: list[str]) -> Iterator[list[str]]:
    for example, kind in product(examples, ("din", "dien")):
        yield from compare(bench, example, kind, notes)
    turns = [
        (
            alone(timings.peer_preparation, bench, "beauty", peer=True),
            alone(timings.our_preparation, bench, "beauty"),
        )
        for _ in range(TURNS)
    ]
    slow, quick = map(median, zip(*turns, strict=True))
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
