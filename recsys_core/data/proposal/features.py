"""Which other columns make safe features, and of what kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recsys_core.data import values
from recsys_core.data.lists import flags
from recsys_core.data.names import folded
from recsys_core.data.proposal import words
from recsys_core.data.proposal.profiles import Profile
from recsys_core.data.proposal.roles import Roles
from recsys_core.data.proposal.tables import Table
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Rule

_STEADY = 0.98
_TRAITS = {"item": words.ITEM_TRAITS, "user": words.USER_TRAITS}
_AFTERWARDS = "it may be known only after the event"


@dataclass(frozen=True)
class Suggestion:
    name: str
    side: str | None  # None for a column that is left out
    options: dict[str, Any]
    remark: str = ""


def suggest_features(
    profiles: Sequence[Profile], roles: Roles, tables: Mapping[str, Table]
) -> Iterator[Suggestion]:
    rest = roles.free(profiles)
    parallel = _parallel_histories(rest, roles, tables)
    taken = {folded(each.name) for each in profiles}
    found = [_from_log(each, roles) for each in rest if each not in parallel.values()]
    for side, table in tables.items():
        for each in table.sample.profiles:
            if each is not table.key and each.name and folded(each.name) not in taken:
                taken.add(folded(each.name))
                found.append(_judged(each, side, ""))
    for suggestion in found:
        if beside := parallel.get(suggestion.name):
            options = {**suggestion.options, "history": beside.name}
            suggestion = replace(suggestion, side="item", options=options, remark="")
        yield suggestion


def _parallel_histories(
    rest: Sequence[Profile], roles: Roles, tables: Mapping[str, Table]
) -> dict[str, Profile]:
    """For an item feature's name, the list column that gives it for each item of the history."""
    history = roles.found.get("history")
    own = [*rest, *(tables["item"].sample.profiles if "item" in tables else ())]
    own = [
        each for each in own if not each.parts and not words.mentions(each.name, words.AFTERWARDS)
    ]
    pairs = {}
    for past in rest:
        if history and past.is_parallel_to(history):
            stem = words.stem(past.name, words.HISTORY)
            alike = [each for each in own if 2 * each.overlap(past) > len(each.distinct) > 2]
            named = [each for each in own if words.stem(each.name) == stem != "column"]
            for each in (named or sorted(alike, key=lambda each: -each.overlap(past)))[:1]:
                pairs[each.name] = past
    return pairs


def _from_log(profile: Profile, roles: Roles) -> Suggestion:
    if _gives_label_away(profile, roles):
        return _judged(profile, None, "it gives the label away")
    if words.mentions(profile.name, f"{words.HISTORY} len length"):
        return _judged(profile, None, "it describes a history")
    if words.mentions(profile.name, words.CONTEXT):
        return _judged(profile, "context", "")
    steady = {side: profile.follows(roles.found[side]) for side in _TRAITS if side in roles.found}
    for side, share in steady.items():
        usual = words.mentions(profile.name, _TRAITS[side])
        if usual and (share is None or share >= _STEADY):
            return _judged(profile, side, "")
    if "user" not in steady and words.mentions(profile.name, words.USER_TRAITS):
        return _judged(profile, "user", "")
    commonest = np.bincount(profile.codes).max() / len(profile.codes)
    for side, share in steady.items():
        if share == 1 and commonest < 0.8:
            return _judged(
                profile, side, f"it never varies within one {side}; is it known in time?"
            )
    return _judged(profile, None, "add it if it is known before the event")


def _judged(profile: Profile, side: str | None, remark: str) -> Suggestion:
    options = _kind(profile)
    objection = _objection(profile, options["kind"])
    return Suggestion(profile.name, None if objection else side, options, objection or remark)


def _objection(profile: Profile, kind: str) -> str:
    if words.mentions(profile.name, words.AFTERWARDS):
        return _AFTERWARDS
    if kind != "dense" and len(profile.distinct) < 2:
        return "it has no variety, or values of no use"
    if profile.is_calendar and not words.mentions(profile.name, "id"):
        return "it is a time"
    many = len(profile.distinct) > max(10, 0.5 * len(profile.cells))
    if profile.has(r"\S+\s\S+\s\S") > 0.5 and (kind == "sparse" or many):
        return "it is free text"
    return "nearly every row has its own value" if many and kind == "sparse" else ""


def _kind(profile: Profile) -> dict[str, Any]:
    if parts := profile.parts:
        spelling = {"separator": profile.separator} if profile.separator else {}
        sizes = np.unique(parts.lengths[parts.lengths > 0])
        if len(sizes) == 1 and sizes[0] <= 4096 and Profile("", parts.values).is_fractional:
            return {"kind": "dense", "dimension": int(sizes[0]), **spelling}
        return {"kind": "multi", **spelling}
    measured = profile.numbers is not None and words.mentions(
        profile.name, "age price year duration size"
    )
    is_amount = measured and not words.mentions(profile.name, "id group level bucket")
    return {"kind": "dense" if profile.is_fractional or is_amount else "sparse"}


def _gives_label_away(profile: Profile, roles: Roles) -> bool:
    """Whether the column's value all but settles the label."""
    if "label" not in roles.found:
        return False
    try:
        answers = values.matches(roles.found["label"].cells, Rule(column="", **roles.rule))
    except BadInput:
        return False
    labels, counts = flags(answers.fill_null(False)), np.bincount(profile.codes)
    codes = np.where(counts[profile.codes] > 1, profile.codes, len(counts))  # rare values as one
    positives, rows = np.bincount(codes, labels), np.bincount(codes)
    rarer = min(labels.sum(), len(labels) - labels.sum())
    return bool(rarer >= 10 and np.minimum(positives, rows - positives).sum() < 0.1 * rarer)
