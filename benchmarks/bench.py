"""What the benchmarks share: example data sets, and a folder that remembers slow results."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from recsys_core.data.dataset import Dataset
from recsys_core.data.export import export
from recsys_core.data.ingest import ingest
from recsys_core.recipe import Recipe, load_recipe

EXAMPLES = Path(__file__).parent.parent / "examples"
VARIANTS = {"movies-200": ("movies", "history.max_length=200")}
"""An example under another name, with its overrides."""


@dataclass(frozen=True)
class Bench:
    """The public data sets must be in examples/data, as examples/README.md says."""

    work: Path

    def recipe(self, example: str, overrides: Iterable[str] = ()) -> Recipe:
        example, *own = VARIANTS.get(example, [example])
        return load_recipe(EXAMPLES / f"{example}.yaml", [*own, *overrides])

    def dataset(self, recipe: Recipe) -> Dataset:
        return ingest(recipe, self.work)

    def exported(self, example: str) -> Path:
        folder = self.work / "exports" / example
        if not (folder / "train.parquet").exists():
            export(self.dataset(self.recipe(example)), folder)
        return folder

    def recalled(self, name: str) -> Any:
        path = self.work / "results" / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def remembered(self, name: str, measure: Callable[[], Any]) -> Any:
        """Measure once, so that a long benchmark can be stopped and taken up again."""
        if self.recalled(name) is None:
            (self.work / "results").mkdir(parents=True, exist_ok=True)
            (self.work / "results" / f"{name}.json").write_text(json.dumps(measure()))
        return self.recalled(name)


def durations(work: Callable[[], object], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return times


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    return median(durations(work, repeats))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("|", " | ".join(header), "|", flush=True)
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
