"""Lines of a commented recipe. Whatever a file holds stays a value or a comment."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from recsys_core.data.proposal.features import Suggestion
from recsys_core.data.proposal.roles import Roles
from recsys_core.data.proposal.samples import Sample

_COMMENT_COLUMN = 32


def line(depth: int, key: str, value: Any, remark: str = "") -> str:
    return _remarked(f"{'  ' * depth}{_spelt(key)}: {_spelt(value)}", remark)


def column_lines(sample: Sample, named: bool) -> Iterator[str]:
    if not named:
        yield "  # UNSURE: the file has no header. Name its columns here, moving the names user,"
        yield "  # item, time, label and history to where they belong. For a fuller proposal, with"
        yield "  # features, run `recsys init` again with --columns a,b,c."
    yield "  columns:"
    for profile in sample.profiles:
        examples = (text if len(text) < 28 else f"{text[:24]}..." for text in profile.examples())
        yield _remarked(f"    - {_spelt(profile.name)}", " / ".join(examples))


def role_lines(roles: Roles) -> Iterator[str]:
    for role in ("user", "item", "time", "history", "label"):
        if profile := roles.found.get(role):
            value = {"column": profile.name, **roles.rule} if role == "label" else profile.name
            yield line(
                1, role, value, f"UNSURE: {roles.doubts[role]}" if role in roles.doubts else ""
            )
        elif role == "label":
            yield "  # UNSURE: no label was found. Without one, negatives are sampled."
            yield "  # label: {column: rating, at_least: 4}"
        elif role == "item" or (role != "history" and "history" not in roles.found):
            yield _remarked(f"  {role}:", f"UNSURE: no {role} column was found; name it")
        if profile and role == "time" and profile.has_open_dates:
            yield _remarked('  # time_format: "%d/%m/%Y"', "UNSURE: does the day come first?")


def feature_lines(suggestions: Sequence[Suggestion]) -> Iterator[str]:
    yield "features:"
    for side in ("item", "user", "context"):
        chosen = [each for each in suggestions if each.side == side]
        yield f"  {side}:"
        for each in chosen:
            yield line(2, each.name, _options(each), each.remark and f"UNSURE: {each.remark}")
    if left_out := [each for each in suggestions if not each.side]:
        yield "  # Left out:"
    for each in left_out:
        yield _remarked(f"  # {line(1, each.name, _options(each))}", each.remark)


def comment(text: str) -> str:
    return "# " + "".join(sign if sign.isprintable() else " " for sign in text)


def _options(suggestion: Suggestion) -> Any:
    return suggestion.options if len(suggestion.options) > 1 else suggestion.options["kind"]


def _remarked(text: str, remark: str) -> str:
    return f"{text:<{_COMMENT_COLUMN}}  {comment(remark)}" if remark else text


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_spelt(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spelt, value)) + "]"
    if not isinstance(value, str):
        return f"{value:.15g}"
    if re.fullmatch(r"[\w/][\w/.-]*", value, re.ASCII) and _stays_text(value):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()


def _stays_text(word: str) -> bool:
    return yaml.SafeLoader("").resolve(yaml.ScalarNode, word, (True, False)).endswith(":str")
