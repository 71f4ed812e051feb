"""What the search may change: factors on the recipe's own values.

The space is therefore centred on whatever the recipe says, and a setting of 0 stays switched off.
"""

from collections.abc import Mapping
from typing import Any

from recsys_core.recipe import Recipe
from recsys_core.recipe.modelling import Model

REACH = {
    "training.learning_rate": 4,
    "training.embedding_rate": 4,
    "model.mini_batch_l2": 10,
    "model.embedding_size": 2,
    "model.tower": 2,
    "model.id_dropout": 4,
    "model.alpha": 10,
}
"""How many times larger or smaller each setting can become."""

_SIZE_STEP, _LARGEST_SIZE, _MOST_DROPOUT = 8, 4096, 0.9


def tunable(recipe: Recipe, model: Model) -> list[str]:
    """The settings that make a difference to this model."""
    auxiliary = model.kind == "dien" and model.auxiliary != "none"
    keys = [key for key in REACH if auxiliary or key != "model.alpha"]
    return [key for key in keys if _value(recipe, model, key)]


def settings(recipe: Recipe, model: Model, factors: Mapping[str, float]) -> dict[str, Any]:
    """The values that factors stand for, rounded as a person would write them."""
    values = {key: _scaled(_value(recipe, model, key), factor) for key, factor in factors.items()}
    if dropout := values.get("model.id_dropout"):
        values["model.id_dropout"] = min(dropout, max(_MOST_DROPOUT, model.id_dropout))
    return values


def applied(recipe: Recipe, name: str, values: Mapping[str, Any]) -> Recipe:
    """The recipe with these values and one model, since all its models would share `training`."""
    written = recipe.model_dump(exclude_unset=True)
    model = next(model for model in recipe.models if model.name == name)
    sections = {
        "model": model.model_dump(exclude_unset=True),
        "training": written.get("training", {}),
    }
    for key, value in values.items():
        section, field = key.split(".")
        sections[section][field] = value
    changed = {"models": [sections["model"]], "training": sections["training"]}
    return Recipe.model_validate(written | changed)


def _value(recipe: Recipe, model: Model, key: str) -> Any:
    section, field = key.split(".")
    return getattr(model if section == "model" else recipe.training, field)


def _scaled(value: Any, factor: float) -> Any:
    if isinstance(value, tuple):
        return [_scaled(size, factor) for size in value]
    if factor == 1:
        return value
    if isinstance(value, int):
        step = min(_SIZE_STEP, max(1, value // 2))
        return min(_LARGEST_SIZE, step * max(1, round(value * factor / step)))
    return float(f"{value * factor:.2g}")
