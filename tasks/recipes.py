"""From a flow's flat parameters to its recipe."""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from recsys_core.folders import drafting, home
from recsys_core.recipe import Recipe, load_recipe
from recsys_core.recipe.loading import public_override

log = logging.getLogger(__name__)

DEMO_EVENTS = 60_000
_WITHHELD = "RECSYS_WITHHELD_OVERRIDES"


def read_recipe(path: str, overrides: Sequence[str] | None) -> Recipe:
    return load_recipe(recipe_file(path), [with_secrets(item) for item in overrides or ()])


def with_secrets(parameter: str) -> str:
    """What `as_parameter` was given."""
    return json.loads(os.environ.get(_WITHHELD, "{}")).get(parameter, parameter)


def recipe_file(path: str) -> Path:
    """With no path, the demo's."""
    return Path(path).expanduser() if path else _demo()


def as_parameter(overrides: Sequence[str] | None) -> list[str]:
    """Overrides as Prefect may store them. Secrets in URLs travel in the environment instead."""
    public = [public_override(item) for item in overrides or ()]
    os.environ[_WITHHELD] = json.dumps(dict(zip(public, overrides or (), strict=True)))
    return public


def _demo() -> Path:
    from recsys_core.data.simulator import simulate

    folder = home() / "demo"
    log.info("No recipe was given, so this is the demo. Its data, in %s, is simulated.", folder)
    with FileLock(home() / "demo.lock"):
        if not folder.exists():
            with drafting(folder) as draft:
                simulate(draft, DEMO_EVENTS)
    return folder / "recipe.yaml"
