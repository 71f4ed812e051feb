"""From a YAML file and `a.b=value` overrides to a checked recipe."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from recsys_core.errors import BadInput
from recsys_core.recipe.explaining import explain
from recsys_core.recipe.literal_yaml import MAX_SIZE, parse_yaml
from recsys_core.recipe.recipe import Recipe
from recsys_core.recipe.urls import SCHEME, is_url, public_url


def load_recipe(path: Path | str, overrides: Iterable[str] = ()) -> Recipe:
    """Paths in the file are relative to it, and those in overrides to the working folder."""
    path = Path(path).expanduser()
    settings = parse_yaml(_read(path), str(path))
    if not isinstance(settings, dict):
        raise BadInput(f"{path} is no recipe; write one with `recsys init DATA > recipe.yaml`")
    _anchor_paths(settings, path.absolute().parent)
    for override in overrides:
        _apply(override, settings)
    _anchor_paths(settings, Path.cwd())
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error)}") from None


def public_settings(recipe: Recipe) -> dict[str, Any]:
    """The recipe as JSON values, without the secrets that URLs hold: the form to log or store.

    It leaves out `cluster`, so that a run is the same run wherever it is made or resumed.
    """
    settings = recipe.model_dump(mode="json", exclude={"cluster"})
    for source in _sources(settings):
        source["path"] = public_url(source["path"])
    return settings


def public_override(override: str) -> str:
    """An `a.b=value` override without the secrets of any URL in it."""
    return re.sub(rf"{SCHEME}[^\s\"'}}]*", lambda url: public_url(url[0]), override)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(MAX_SIZE + 1)
    except OSError as error:
        raise BadInput(f"{path}: cannot read the recipe: {error.strerror}") from None


def _apply(override: str, settings: dict[str, Any]) -> None:
    keys, equals, value = override.partition("=")
    if not equals or not all(parts := keys.strip().split(".")):
        raise BadInput(f"--set {public_override(override)!r}: write it as section.key=value")
    if parts[0] == "models":
        settings.setdefault(
            "models", [model.kind for model in Recipe.model_fields["models"].default]
        )
    section: Any = settings
    for key, following in zip(parts, [*parts[1:], None], strict=True):
        place = _place(section, key, keys)
        if following is None:
            section[place] = parse_yaml(value, f"--set {keys}")
            if section[place] is None:
                del section[place]
            return
        inner = section.get(place) if isinstance(place, str) else section[place]
        section[place] = {"kind": inner} if isinstance(inner, str) else inner or {}
        section = section[place]


def _place(section: dict[str, Any] | list[Any], key: str, keys: str) -> str | int:
    if isinstance(section, dict):
        return key
    if not key.isdecimal() or int(key) >= len(section):
        raise BadInput(
            f"--set {keys}: {key!r} is no place in a list of {len(section)}; count from 0"
        )
    return int(key)


def _sources(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    data = settings.get("data")
    for source in (data, data.get("items"), data.get("users")) if isinstance(data, dict) else ():
        if isinstance(source, dict) and isinstance(source.get("path"), str):
            yield source


def _anchor_paths(settings: dict[str, Any], folder: Path) -> None:
    for source in _sources(settings):
        if not is_url(source["path"]):
            source["path"] = str((folder / os.path.expanduser(source["path"])).resolve())  # noqa: PTH111
