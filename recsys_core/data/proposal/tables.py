"""Finds the tables of item and user attributes that lie beside a log."""

from collections.abc import Iterable
from dataclasses import dataclass

from recsys_core.data.proposal import words
from recsys_core.data.proposal.profiles import Profile
from recsys_core.data.proposal.roles import Roles
from recsys_core.data.proposal.samples import Sample

_MEANINGS = {"item": words.ITEM, "user": words.USER}


@dataclass(frozen=True)
class Table:
    sample: Sample
    key: Profile


def find_tables(roles: Roles, samples: Iterable[Sample]) -> dict[str, Table]:
    """By side. Of several tables for one side, the one called after it, or else the widest."""
    samples = sorted(
        samples, key=lambda sample: (not side_in_name(sample.stem), -len(sample.columns))
    )
    tables = {}
    for side in (side for side in _MEANINGS if side in roles.found):
        for sample in samples:
            if side not in tables and (table := _as_table(sample, side, roles.found[side])):
                tables[side] = table
    return tables


def side_in_name(file_name: str) -> str | None:
    """The side that a name such as `movies.csv` or `user_profiles.parquet` speaks of."""
    singular = " ".join(word.removesuffix("s") for word in words.tokens(file_name) if len(word) > 2)
    return next(
        (side for side, meaning in _MEANINGS.items() if words.mentions(singular, meaning)), None
    )


def _as_table(sample: Sample, side: str, ids: Profile) -> Table | None:
    called_so = side_in_name(sample.stem) == side
    if sample.headless:
        sample = sample.renamed([ids.name, *(f"{side}_{name}" for name in sample.columns[1:])])
    for key in sample.profiles:
        same_name = words.stem(key.name) == words.stem(ids.name) and not sample.headless
        fits = same_name or (called_so and key is sample.profiles[0])
        if fits and len(key.distinct) > 0.9 * len(key.cells) and key.overlap(ids):
            return Table(sample, key)
    return None
