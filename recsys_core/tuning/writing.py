"""The best trial, as a recipe that works from where it is written."""

from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import yaml

from recsys_core.errors import BadInput
from recsys_core.folders import drafting
from recsys_core.recipe import Recipe
from recsys_core.recipe.loading import public_settings

_MARK = "# Written by `recsys tune`, which replaces this file when it runs again.\n"


def destination(recipe: Path, output: str | Path | None) -> Path:
    """Checked before the search, so that no time is spent on a result with no place to go."""
    path = Path(output or recipe.with_suffix(".tuned.yaml")).expanduser().resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
        ours = not path.exists() or _starts_with_mark(path)
    except OSError as error:
        raise BadInput(f"--output: cannot write {path} ({error.strerror}); name another.") from None
    if not ours or path == recipe.resolve():
        raise BadInput(f"--output: the tuned recipe would replace {path}; name another file.")
    return path


def write_recipe(recipe: Recipe, path: Path, remark: str) -> None:
    """Only its owner may read one whose URLs hold a secret."""
    settings = recipe.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    settings.get("gate", {}).pop("ignore_champion", None)  # meant for one run
    for source in settings["data"], settings["data"].get("items"), settings["data"].get("users"):
        _relate(source, path.parent)
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    secret = public_settings(recipe) != recipe.model_dump(mode="json", exclude={"cluster"})
    with drafting(path) as draft:
        draft.touch(0o600 if secret else 0o666)
        draft.write_text(f"{_MARK}# {remark}\n{text}", "utf-8")


def _relate(source: dict[str, Any] | None, folder: Path) -> None:
    """Data under the recipe's folder can move with it. Other data keeps its whole path."""
    if source and Path(source["path"]).is_relative_to(folder):
        source["path"] = f"./{Path(source['path']).relative_to(folder)}"


def _starts_with_mark(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK.encode()
