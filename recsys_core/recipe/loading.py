"""From a YAML file and `a.b=value` overrides to a checked recipe."""

from collections.abc import Iterable
from pathlib import Path

import yaml

from recsys_core.recipe.recipe import Recipe


def load_recipe(path: Path | str, overrides: Iterable[str] = ()) -> Recipe:
    path = Path(path)
    settings = yaml.safe_load(path.read_text())
    for override in overrides:
        keys, _, value = override.partition("=")
        *parents, last = keys.split(".")
        section = settings
        for key in parents:
            section = section.setdefault(key, {})
        section[last] = yaml.safe_load(value)
    data = settings["data"]
    for source in filter(None, (data, data.get("items"), data.get("users"))):
        source["path"] = str(path.parent.resolve() / source["path"])
    return Recipe.model_validate(settings)
