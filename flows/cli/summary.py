"""What ends `recsys run`: the figures, what to know of them, the decision, and what comes next."""

import shlex
from pathlib import Path

from flows.cli.terminal import table
from recsys_core.outcome import Outcome
from recsys_core.report import notes


def summary(outcome: Outcome, recipe: Path | None, overrides: list[str]) -> str:
    """With no recipe, it was the demo. The overrides must hold no secrets."""
    parts = [
        table(notes.scoreboard(outcome)),
        table(notes.facts(outcome)),
        "\n".join(notes.cautions(outcome)),
        outcome.headline,
        table(_pointers(outcome, recipe, overrides)),
    ]
    return "\n" + "\n\n".join(filter(None, parts))


def _pointers(outcome: Outcome, recipe: Path | None, overrides: list[str]) -> list[tuple[str, str]]:
    lines = [("Report:", outcome.report.as_uri())] if outcome.report else []
    if recipe is None:
        own = "recsys init PATH > recipe.yaml  # this data is simulated; PATH is your own"
        return [*lines, ("Next:", "recsys up  # see the run in MLflow and Prefect"), ("", own)]
    lasting = [item for item in overrides if not item.startswith("gate.ignore_champion")]
    job = shlex.join([str(recipe), *(word for item in lasting for word in ("--set", item))])
    following = {
        "promoted": f"recsys up {job}  # see the run, and retrain every night",
        "rejected": f"recsys status {outcome.name}  # what is in service, and why",
        "unchanged": f"recsys run {job} --force  # train anyway",
    }
    return [*lines, ("Next:", following[outcome.decision])]
