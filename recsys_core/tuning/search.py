"""A search's trials, which are all that it needs to go on after a kill."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, computed_field

from recsys_core.card import Point
from recsys_core.errors import BadInput
from recsys_core.folders import drafting
from recsys_core.recipe import Recipe

DEFAULT_TRIALS = 20
_LEADERS = 5
_JOURNAL = "trials.json"


def require_optuna() -> None:
    if find_spec("optuna") is None:
        raise BadInput("Tuning needs Optuna. In the checkout, run: pip install '.[tune]'")


class Trial(BaseModel, frozen=True):
    number: int
    """From 1."""
    model: str
    factors: dict[str, float]
    settings: dict[str, Any]
    state: Literal["running", "complete", "pruned", "diverged"] = "running"
    curve: tuple[Point, ...] = ()
    seconds: float = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def valid_auc(self) -> float | None:
        return max((point.valid_auc for point in self.curve), default=None)


class Budget(BaseModel, frozen=True):
    """For the whole search, what earlier runs of it spent included."""

    trials: int | None
    minutes: float | None

    @classmethod
    def of(cls, trials: int | None, minutes: float | None) -> Self:
        for name, limit in ("trials", trials), ("minutes", minutes):
            if limit is not None and not limit > 0:
                raise BadInput(f"{name}: {limit:g} is no budget; give a number above 0.")
        return cls(trials=trials or (None if minutes else DEFAULT_TRIALS), minutes=minutes)

    def allows(self, done: list[Trial], wanted: int) -> int:
        """How many more trials may start now."""
        if self.minutes and sum(trial.seconds for trial in done) >= 60 * self.minutes:
            return 0
        return max(0, min(wanted, self.trials - len(done))) if self.trials else wanted


class _Journal(BaseModel):
    format: Literal[1] = 1
    id: str
    trials: list[Trial] = []

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / _JOURNAL).read_bytes())

    def write(self, folder: Path) -> None:
        with drafting(folder / _JOURNAL) as draft:
            draft.write_text(self.model_dump_json(), "utf-8")


class Search(BaseModel, frozen=True):
    recipe: Recipe
    dataset: Path
    folder: Path
    """Belongs to this dataset and recipe alone."""
    id: str
    """Another one where the folder was deleted and the search begun anew."""

    @classmethod
    def open(cls, recipe: Recipe, dataset: Path, folder: Path) -> Self:
        if not (folder / _JOURNAL).exists():
            _Journal(id=uuid4().hex).write(folder)
        return cls(recipe=recipe, dataset=dataset, folder=folder, id=_Journal.read(folder).id)

    def trials(self) -> list[Trial]:
        """The finished ones. They are recorded in their order."""
        return [t for t in _Journal.read(self.folder).trials if t.state != "running"]

    def unfinished(self) -> list[Trial]:
        return [t for t in _Journal.read(self.folder).trials if t.state == "running"]

    def record(self, trial: Trial) -> None:
        trials = _Journal.read(self.folder).trials
        trials[trial.number - 1 : trial.number] = [trial]
        _Journal(id=self.id, trials=trials).write(self.folder)

    def best(self) -> Trial:
        if not (complete := [trial for trial in self.trials() if trial.state == "complete"]):
            raise BadInput(
                "Every trial diverged. Lower training.learning_rate and training.embedding_rate."
            )
        return max(complete, key=lambda trial: trial.valid_auc or 0)


class Tuned(BaseModel, frozen=True):
    """What a search comes to. `recsys tune --json` prints it."""

    recipe: Path
    run_id: str
    best: int
    valid_auc: float
    untuned_valid_auc: float | None
    """The best of the recipe's models as they stand."""
    trials: list[Trial]

    @property
    def headline(self) -> str:
        best = self.trials[self.best - 1]
        text = (
            f"Best of {len(self.trials)} trials: {best.model}, validation AUC {self.valid_auc:.4f}"
        )
        if self.untuned_valid_auc is None:
            return f"{text}."
        if self.valid_auc <= self.untuned_valid_auc:
            return f"{text}, with the recipe's own settings."
        return f"{text}, against {self.untuned_valid_auc:.4f} with the recipe's own settings."

    def leaders(self) -> list[list[Any]]:
        """A table of the best trials, one to a column."""
        complete = (trial for trial in self.trials if trial.state == "complete")
        best = sorted(complete, key=lambda trial: -(trial.valid_auc or 0))[:_LEADERS]
        keys = dict.fromkeys(key for trial in best for key in trial.settings)
        return [
            ["", *(f"trial {trial.number}" for trial in best)],
            ["valid AUC", *(trial.valid_auc for trial in best)],
            ["model", *(trial.model for trial in best)],
            *([key, *(str(trial.settings.get(key, "-")) for trial in best)] for key in keys),
        ]
