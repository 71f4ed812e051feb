"""The DIEN paper's ablation on Amazon Beauty, and what the fast path costs in accuracy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean, stdev

import typer

from benchmarks.bench import Bench, print_table
from benchmarks.fitting import PLAIN, SEEDS, once
from recsys_core.metrics import relative_improvement
from recsys_core.recipe.modelling import Model

PAPER = PLAIN | {"embedding_size": 18, "feature_size": 18, "tower": [200, 80]}
FORMS = [
    {"name": "pooling", "kind": "pooling"},
    {"name": "din", "kind": "din", "attention_layers": [36], "softmax": False},
    *(
        {"name": f"{cell}-{auxiliary}", "kind": "dien", "cell": cell, "auxiliary": auxiliary}
        for auxiliary in ("none", "next")
        for cell in ("gru", "aigru", "agru", "augru")
    ),
]
SHORTCUTS = {
    "defaults": [],
    "float32": ["training.precision=float32"],
    "exact-windows": ["history.group_size=1"],
}


def test_aucs(bench: Bench, name: str, example: str, overrides: list[str], model: Model) -> list:
    recipe = bench.recipe(example, overrides)
    run = partial(once, bench.dataset(recipe), recipe, model)
    return [bench.remembered(f"{name}-{seed}", partial(run, seed))["test_auc"] for seed in SEEDS]


def forms(bench: Bench) -> Iterator[list[str]]:
    base = None
    for form in FORMS:
        model = Model.model_validate(PAPER | form)
        aucs = test_aucs(bench, f"ablation-{model.name}", "beauty", [], model)
        base = base or mean(aucs)
        gain = relative_improvement(mean(aucs), base)
        yield [model.name, f"{mean(aucs):.4f}", f"{stdev(aucs):.4f}", f"{gain:+.1%}"]


def shortcuts(bench: Bench) -> Iterator[list[str]]:
    for example in ("movies", "beauty"):
        means = []
        for name, overrides in SHORTCUTS.items():
            name = f"{example}-{name}" if overrides else f"{example}-din"
            means.append(mean(test_aucs(bench, name, example, overrides, Model(kind="din"))))
        yield [example, *(f"{auc:.4f}" for auc in means)]


def main(work: Path) -> None:
    """WORK keeps finished runs, so that the benchmark can be stopped and taken up again."""
    print_table(["Form", "Test AUC", "Deviation", "RelaImpr"], forms(Bench(work)))
    print()
    print_table(["Data", *SHORTCUTS], shortcuts(Bench(work)))


if __name__ == "__main__":
    typer.run(main)
