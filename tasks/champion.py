"""Finds the model in service."""

from recsys_core.recipe import Recipe
from recsys_core.workspace import Workspace
from tasks.job import Champion
from tasks.step import step
from tasks.tracking.logged_model import saved_model
from tasks.tracking.registry import Registry, Version


@step("find champion")
def find_champion(recipe: Recipe) -> Champion | None:
    registry = Registry(recipe.name)
    with registry.locked():  # finishes a promotion that a crash cut short
        version = registry.champion()
    return fetch(recipe, version)


def fetch(recipe: Recipe, version: Version | None) -> Champion | None:
    if version is None or recipe.gate.ignore_champion:
        return None
    return Champion(
        version=version.version,
        model_path=saved_model(Registry(recipe.name).download(version)),
        folder=Workspace.of(recipe.name).runs / version.folder if version.folder else None,
    )
