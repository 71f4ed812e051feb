"""Pydantic's findings about a recipe, in the recipe's own terms."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from recsys_core.recipe.recipe import Recipe
from recsys_core.recipe.urls import public_url

Location = tuple[str | int, ...]

_MOST_SHOWN = 5


def explain(error: ValidationError) -> str:
    """One sentence per wrong key, unknown keys first: a misspelt key is also a missing one."""
    findings = sorted(error.errors(), key=lambda finding: finding["type"] != "extra_forbidden")
    absent = [finding["loc"] for finding in findings if finding["type"] == "missing"]
    by_key: dict[str, str] = {}
    for finding in findings:
        key = ".".join(str(part) for part in finding["loc"] if not _is_union_member(part))
        if not any(known.startswith(f"{key}.") for known in by_key):
            by_key.setdefault(key, _problem(finding, absent))
    shown = [f"{key}: {problem}" if key else problem for key, problem in by_key.items()]
    return "; ".join(shown[:_MOST_SHOWN]).replace("?;", "?")


def _is_union_member(part: str | int) -> bool:
    return part in ("float", "int", "str", "bool") or str(part).startswith(
        ("function-", "literal[")
    )


def _problem(finding: ErrorDetails, absent: list[Location]) -> str:
    kind, given = finding["type"], finding["input"]
    if kind == "extra_forbidden":
        return f"no such key; {_suggestion(finding['loc'], absent)}"
    if kind == "missing":
        return "this key is required"
    if kind == "value_error":
        return finding["msg"].removeprefix("Value error, ")
    problem = finding["msg"].removeprefix("Input ").removeprefix("String ")
    if kind in ("model_type", "dict_type"):
        problem = "should be a mapping of `key: value` pairs"
    elif kind == "string_pattern_mismatch" and finding["loc"][-1] == "name":
        problem = "should be one short word of letters, digits, `-` and `_`"
    elif kind == "tuple_type":
        problem = "should be a list, such as [a, b]"
    return f"{public_url(given)!r:.80} {problem}" if isinstance(given, str) else problem


def _suggestion(location: Location, absent: list[Location]) -> str:
    *parents, key = map(str, location)
    keys = dict(_keys(Recipe, ""))
    section: type[BaseModel] = Recipe
    for parent in parents:
        if field := section.model_fields.get(parent):
            section = _section(field.annotation) or section
    required = [str(place[-1]) for place in absent if place[:-1] == location[:-1]]
    for choices in (required, list(section.model_fields)):
        if near := get_close_matches(key.lower(), choices, n=1):
            return f"did you mean `{near[0]}`?"
    if elsewhere := [path for path, name in keys.items() if name == key]:
        return f"did you mean `{elsewhere[0]}`?"
    return f"the keys here are {', '.join(section.model_fields)}"


def _keys(section: type[BaseModel], prefix: str) -> Iterator[tuple[str, str]]:
    for name, field in section.model_fields.items():
        yield prefix + name, name
        if inner := _section(field.annotation):
            yield from _keys(inner, f"{prefix}{name}.")


def _section(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)
