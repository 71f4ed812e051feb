"""Ten successive retrains on a growing log: from the last model, and afresh."""

from functools import partial
from pathlib import Path
from statistics import mean
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from benchmarks.bench import Bench, print_table
from benchmarks.fitting import fitted
from recsys_core.data.ingest import ingest
from recsys_core.recipe import Recipe

SHARES = np.linspace(0.8, 1, 11)
"""How much of the log exists at the first training, and at each retrain after it."""


def whole_log(recipe: Recipe) -> pd.DataFrame:
    path = Path(recipe.data.path)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return pd.concat(map(pd.read_csv, files)).sort_values(recipe.data.time)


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
    share = sum(run["seconds"] for run in warm) / sum(run["seconds"] for run in fresh)
    aucs = [f"{mean(run['test_auc'] for run in runs):.4f}" for runs in (fresh, warm)]
    return [example, *aucs, f"{min(gaps):+.4f}", f"{share:.0%}"]


def main(work: Path, examples: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """WORK keeps finished runs, so that the benchmark can be stopped and taken up again."""
    header = ["Data", "Test AUC afresh", "Warm", "Worst night", "Warm time / fresh time"]
    print_table(header, (row(Bench(work), name) for name in examples or ["movies", "retail"]))


if __name__ == "__main__":
    typer.run(main)
