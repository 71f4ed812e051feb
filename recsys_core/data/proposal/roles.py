"""Which columns are the user, the item, the time, the label and the history."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from recsys_core.data.proposal import words
from recsys_core.data.proposal.profiles import Profile

_BY_VALUES = "guessed from the values alone"


@dataclass
class Roles:
    found: dict[str, Profile] = field(default_factory=dict)  # by recipe key
    doubts: dict[str, str] = field(default_factory=dict)
    rule: dict[str, Any] = field(default_factory=dict)  # the label's keys besides `column`

    @property
    def is_complete(self) -> bool:
        return any(
            keys <= self.found.keys() for keys in ({"user", "item", "time"}, {"item", "history"})
        )

    def free(self, profiles: Iterable[Profile]) -> list[Profile]:
        return [each for each in profiles if each.name and each not in self.found.values()]

    def take(self, role: str, candidates: Sequence[Profile], doubt: str = "") -> None:
        """Give the role to the first candidate, unless it is filled."""
        if role not in self.found and (candidates := self.free(candidates)):
            self.found[role] = candidates[0]
            rivals = ", ".join(rival.name for rival in candidates[1:4])
            if doubt or rivals:
                self.doubts[role] = doubt or f"could also be {rivals}"


def find_roles(profiles: Sequence[Profile]) -> Roles:
    roles = Roles()
    single = [each for each in profiles if not each.parts or each.is_calendar]
    roles.take("user", _called(single, words.USER))
    roles.take("item", _called(single, words.ITEM))
    _find_time(roles, roles.free(single))
    _find_history(roles, [each for each in profiles if each not in single])
    _find_label(roles, roles.free(single))
    _guess_ids(roles, roles.free(single))
    return roles


def _called(profiles: Iterable[Profile], meaning: str) -> list[Profile]:
    ranks = {
        each: rank for each in profiles if (rank := words.rank(each.name, meaning)) is not None
    }
    return sorted(ranks, key=ranks.__getitem__)


def _find_time(roles: Roles, profiles: Sequence[Profile]) -> None:
    dated = sorted((each for each in profiles if each.is_calendar), key=lambda p: -len(p.distinct))
    timely = [each for each in dated if words.mentions(each.name, f"{words.TIME} at")]
    roles.take("time", list(dict.fromkeys([*_called(dated, words.TIME), *timely])))
    counted = [each for each in _called(profiles, words.TIME) if each.numbers is not None]
    roles.take("time", counted, "its numbers are no dates, so they are read as an order")
    roles.take("time", sorted(dated, key=lambda each: each.numbers is not None), _BY_VALUES)
    roles.take("time", _called(profiles, words.TIME), "its values may need a time_format")


def _find_history(roles: Roles, lists: Sequence[Profile]) -> None:
    varied = sorted(lists, key=lambda each: -len(each.distinct))
    named = [each for each in varied if words.mentions(each.name, words.HISTORY)]
    item = words.stem(roles.found["item"].name) if "item" in roles.found else None
    of_items = [
        each
        for each in named
        if words.stem(each.name, words.HISTORY).rstrip("s") in (item, "item", "")
    ]
    roles.take("history", of_items)
    if "time" not in roles.found:
        roles.take("history", named or varied, _BY_VALUES)


def _find_label(roles: Roles, profiles: Sequence[Profile]) -> None:
    for profile, rule, doubt in islice(_labels(profiles, "history" in roles.found), 1):
        roles.take("label", [profile], doubt)
        roles.rule = rule


def _labels(
    profiles: Sequence[Profile], prepared: bool
) -> Iterator[tuple[Profile, dict[str, Any], str]]:
    """Columns that may be the label, likeliest first, each with its rule and what is in doubt."""
    unnamed = [each for each in profiles if each.name.startswith("column_")]
    binary = [each for each in profiles if each.is_yes_no]
    for each in _called(binary, f"{words.LABEL} {words.RATING}"):
        yield each, {}, ""
    scales = [each for each in unnamed[2:] if not prepared and _is_a_scale(each)]
    for each in [*_called(profiles, f"{words.RATING} {words.LABEL}"), *scales]:
        if len(ratings := each.legible_numbers):
            yield each, {"at_least": _threshold(ratings)}, "choose what counts as positive"
    for each in [*_called(profiles, f"{words.ACTION} {words.LABEL}"), *unnamed]:
        if goals := _goals(each):
            yield (
                each,
                {"values": goals},
                f"choose among {', '.join(each.distinct[:8].to_pylist())}",
            )
    for each in reversed(binary):
        plausible = prepared or each in unnamed or words.mentions(each.name, words.LABEL)
        if plausible and len(each.distinct) > 1:
            yield each, {}, _BY_VALUES


def _is_a_scale(profile: Profile) -> bool:
    stars = profile.numbers
    return (
        stars is not None
        and len(profile.distinct) > 3
        and stars.min() >= 0
        and stars.max() in (5, 10)
    )


def _threshold(ratings: np.ndarray) -> float:
    """Four fifths of a scale of stars, or else the least value above the middle one."""
    for top in (5, 10):
        if ratings.min() >= 0 and 0.8 * top <= ratings.max() <= top and np.median(ratings) > 1:
            return 0.8 * top
    above = ratings[ratings > np.median(ratings)]
    return float(above.min() if len(above) else ratings.max())


def _goals(actions: Profile) -> list[str]:
    seen = actions.distinct.to_pylist() if 1 < len(actions.distinct) <= 20 else []
    found = (
        [value for value in seen if value.lower().startswith(goal)] for goal in words.GOALS.split()
    )
    return next(filter(None, found), [])


def _guess_ids(roles: Roles, profiles: Sequence[Profile]) -> None:
    """Logs tend to start with the user and the item. A history shows which column is the item."""
    ids = [each for each in profiles if len(each.distinct) > 1 and not each.is_fractional]
    ids = [each for each in ids if not each.is_yes_no and each.has(r"\s") < 0.5]
    if history := roles.found.get("history"):
        roles.take(
            "item", sorted(ids, key=lambda p: (-p.overlap(history), -len(p.distinct))), _BY_VALUES
        )
        roles.take("user", [each for each in ids[:1] if each.name == "column_1"], _BY_VALUES)
    else:
        roles.take("user", ids, _BY_VALUES)
        roles.take("item", ids, _BY_VALUES)
