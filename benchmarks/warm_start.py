"""Ten successive retrains on a growing log: from the last model, and afresh."""

from functools import partial
from pathlib import Path
from statistics import mean
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa
import typer

from benchmarks.bench import Bench, print_table
from benchmarks.fitting import fitted
from recsys_core.data.ingest import ingest
from recsys_core.data.times import Clock, parse_times
from recsys_core.recipe import Recipe

SHARES = np.linspace(0.8, 1, 11)
"""How much of the log exists at the first training, and at each retrain after it."""


def whole_log(recipe: Recipe) -> pd.DataFrame:
    path = Path(recipe.data.path)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return pd.concat(pd.read_csv(file, dtype=str) for file in files).sort_values(
        recipe.data.time, key=lambda times: parse_times(pa.array(times), Clock()).to_numpy()
    )


def replay(bench: Bench, example: str) -> list[dict[str, dict[str, float]]]:
    log, nights = whole_log(bench.recipe(example)), []
    root, parent = bench.work / f"nights-{example}", None
    root.mkdir(parents=True, exist_ok=True)
    recipe = bench.recipe(example, [f"data.path={root / 'log.parquet'}"])
    for night, share in enumerate(SHARES):
        log.head(round(share * len(log))).to_parquet(root / "log.parquet", index=False)
        fit = partial(fitted, ingest(recipe, root), recipe, recipe.models[0])
        fresh = fit(folder := root / f"fresh-{night}")
        if parent:
            nights.append({"fresh": fresh, "warm": fit(folder := root / f"warm-{night}", parent)})
        parent = folder / "model"
    return nights


def row(bench: Bench, example: str) -> list[str]:
    nights = replay(bench, example)
    fresh, warm = ([night[start] for night in nights] for start in ("fresh", "warm"))
    gaps = [w["test_auc"] - f["test_auc"] for w, f in zip(warm, fresh, strict=True)]
    costs = [
        sum(r[cost] for r in warm) / sum(r[cost] for r in fresh) for cost in ("seconds", "samples")
    ]
    aucs = [f"{mean(run['test_auc'] for run in runs):.4f}" for runs in (fresh, warm)]
    return [example, *aucs, f"{min(gaps):+.4f}", *(f"{share:.0%}" for share in costs)]


def main(work: Path, examples: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """WORK keeps finished runs, so that the benchmark can be stopped and taken up again."""
    header = ["Data", "Test AUC afresh", "Warm", "Worst night", "Time", "Samples"]
    print_table(header, (row(Bench(work), name) for name in examples or ["movies", "retail"]))


if __name__ == "__main__":
    typer.run(main)
