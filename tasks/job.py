"""The small references that tasks hand each other."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from recsys_core.card import Card, Fit
from recsys_core.outcome import Outcome
from recsys_core.recipe import Recipe
from recsys_core.recipe.loading import public_settings


class Champion(BaseModel, frozen=True):
    """The version in service."""

    version: int
    model_path: Path
    """A local copy of its saved model."""
    folder: Path | None
    """Its retrain's folder, which holds the models that it was chosen among until it is pruned."""

    @property
    def card(self) -> Card:
        return Card.read(self.model_path)


class Job(BaseModel, frozen=True):
    """One retrain, once its data is ingested."""

    id: str
    recipe: Recipe
    dataset: Path
    champion: Champion | None
    key: str
    """Stands for the data, the recipe and the format together."""
    folder: Path
    """For checkpoints and results. A rerun after a crash gets the same one."""
    earlier: Outcome | None
    """What a run with the same key came to."""


class Trained(BaseModel, frozen=True):
    name: str
    run_id: str
    fit: Fit


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def recipe_digest(settings: dict[str, Any], without: tuple[str, ...] = ()) -> str:
    """Identifies public settings, apart from where the files lie and how long things are kept."""
    kept = {key: value for key, value in settings.items() if key not in ("retention", *without)}
    data = kept["data"] = dict(kept["data"], path=None)
    data |= {table: dict(data[table], path=None) for table in ("items", "users") if data.get(table)}
    return digest(kept)


def same_training(recipe: Recipe, card: Card) -> bool:
    """Whether a model was trained by this recipe."""
    ours, theirs = (
        recipe_digest(settings | {"history": settings["history"] | {"events": events}}, ("gate",))
        for settings, events in [
            (public_settings(recipe), recipe.history.events or card.history_events),
            (card.recipe, card.history_events),
        ]
    )
    return ours == theirs
