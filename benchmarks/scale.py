"""Time and memory from one to a hundred million events, and what streaming costs in accuracy."""

import math
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Annotated
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
import typer

from benchmarks.bench import Bench, print_table
from benchmarks.footprint import Figures, command, measured
from recsys_core.data import arranging
from recsys_core.data.events import with_columns
from recsys_core.data.ingest import ingest
from recsys_core.data.simulator import simulate
from recsys_core.recipe import Recipe, load_recipe

MILLION, BATCH, MANY_PARTS = 1_000_000, 1024, 100
ONE_EPOCH = "training.epochs=1"
HELD_OUT = "split.valid=0.01", "split.test=0.01"
"""The default at ten million events. As shares, they make each size ten times the work."""


@dataclass(frozen=True)
class Case:
    """A simulated log with 20 events for each user and 100 for each item."""

    bench: Bench
    millions: int
    busy_user: bool = False
    """Whether one more user has a million events."""

    @property
    def folder(self) -> Path:
        return self.bench.work / f"scale-{self.millions}{'-busy' * self.busy_user}"

    @property
    def recipe(self) -> Recipe:
        return load_recipe(self.folder / "recipe.yaml", [ONE_EPOCH, *HELD_OUT])

    def figures(self, job: Callable[["Case"], Figures]) -> Figures:
        def measure() -> Figures:
            if not self.folder.exists():
                measured(self._simulate)
            return measured(partial(job, self))

        return self.bench.remembered(f"{self.folder.name}-{job.__name__}", measure)

    def _simulate(self) -> Figures:
        events = self.millions * MILLION
        simulate(self.folder, events, users=events // 20, items=events // 100)
        if self.busy_user:
            first = pq.read_table(self.folder / "log/00000.parquet")
            busy = with_columns(first, {"user": np.full(len(first), -1)})
            pq.write_table(busy, self.folder / "log/busy.parquet")
        return {}


def ingesting(case: Case) -> Figures:
    shutil.rmtree(root := case.folder / "work", ignore_errors=True)
    dataset = ingest(case.recipe, root)
    disk = sum(path.stat().st_size for path in root.rglob("*"))
    return dataset.overview.model_dump(include={"events", "users", "items"}) | {"disk": disk}


def training(case: Case) -> Figures:
    from recsys_core.training import train  # torch would count towards ingestion's memory

    recipe = case.recipe
    with TemporaryDirectory(dir=case.folder) as folder:
        fit = train(ingest(recipe, case.folder / "work"), recipe, recipe.models[0], Path(folder))
    step = fit.seconds / fit.curve[0].samples * BATCH
    return {"epoch": fit.seconds, "step": step, "auc": fit.valid_auc}


def running(case: Case) -> Figures:
    with TemporaryDirectory(dir=case.folder) as home:
        os.environ["RECSYS_HOME"] = home
        program = Path(sys.executable).with_name("recsys")
        return command([program, "run", case.folder / "recipe.yaml", "--set", ONE_EPOCH])


def shuffling(recipe: Recipe, parts: int, scratch: Path) -> Figures:
    from benchmarks.fitting import SEEDS, once

    with TemporaryDirectory(dir=scratch) as root:
        events = ingest(recipe, Path(root, "counted")).overview.events
        with patch.object(arranging, "EVENTS_PER_PART", math.ceil(events / parts)):
            dataset = ingest(recipe, Path(root))
        runs = [once(dataset, recipe, recipe.models[0], seed)["test_auc"] for seed in SEEDS]
    return {"auc": mean(runs), "lowest": min(runs), "highest": max(runs)}


def cost(figures: Figures) -> list[str]:
    return [f"{figures['wall']:.1f}", f"{figures['cpu']:.1f}", gigabytes(figures["bytes"])]


def gigabytes(count: float) -> str:
    return f"{count / 1e9:.2f}"


def sizes(bench: Bench, largest: int) -> None:
    cases = [Case(bench, millions) for millions in (1, 10, 100) if millions <= largest]
    cases.append(Case(bench, 1, busy_user=True))
    costs = ["Seconds", "CPU seconds", "Peak GB"]
    rows = [(case.figures(ingesting), case.figures(training)) for case in cases]
    print_table(
        ["Ingesting events", "Users", "Items", *costs, "Disk GB"],
        (
            [*(f"{i[n]:,}" for n in ("events", "users", "items")), *cost(i), gigabytes(i["disk"])]
            for i, _ in rows
        ),
    )
    print()
    print_table(
        ["Training on events", "Epoch, seconds", "Step, ms", *costs, "Validation AUC"],
        (
            [
                f"{i['events']:,}",
                f"{t['epoch']:.1f}",
                f"{t['step'] * 1e3:.1f}",
                *cost(t),
                f"{t['auc']:.4f}",
            ]
            for i, t in rows
        ),
    )
    print()
    whole = Case(bench, min(10, largest))
    row = [f"{whole.millions * MILLION:,}", *cost(whole.figures(running))]
    print_table(["`recsys run` on events", *costs], [row])


def shuffles(bench: Bench) -> Iterator[list[str]]:
    recipes = {"simulated": load_recipe(Case(bench, 1).folder / "recipe.yaml")}
    recipes |= {example: bench.recipe(example) for example in ("movies", "beauty")}
    for name, recipe in recipes.items():
        one, many = (
            bench.remembered(
                f"shuffle-{name}-{parts}",
                partial(measured, partial(shuffling, recipe, parts, bench.work)),
            )
            for parts in (1, MANY_PARTS)
        )
        aucs = ["{auc:.4f} ({lowest:.4f} to {highest:.4f})".format_map(f) for f in (one, many)]
        yield [name, *aucs, f"{many['auc'] - one['auc']:+.4f}"]


def main(work: Path, largest: Annotated[int, typer.Option(help="In millions.")] = 100) -> None:
    """WORK keeps finished measurements, and needs 20 GB."""
    bench = Bench(work.absolute())
    sizes(bench, largest)
    print()
    print_table(["Data", "Test AUC, one part", f"{MANY_PARTS} parts", "Change"], shuffles(bench))


if __name__ == "__main__":
    typer.run(main)
