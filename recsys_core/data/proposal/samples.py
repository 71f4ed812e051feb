"""The first rows of each kind of file at a path."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import pyarrow as pa

from recsys_core.data import values
from recsys_core.data.files.formats import open_rows
from recsys_core.data.files.locating import File
from recsys_core.data.names import folded
from recsys_core.data.proposal.profiles import Profile
from recsys_core.recipe.data import Source

_ROWS = 20_000
_DATA_LIKE = r"^[-+\[]?\d[\d\s.,:;|/+TZ\]-]*$"


@dataclass(frozen=True)
class Sample:
    files: tuple[File, ...]  # a series such as one file a day, whose newest was sampled
    profiles: tuple[Profile, ...]
    headless: bool
    size: int  # of the whole series, in bytes

    @property
    def columns(self) -> list[str]:
        return [profile.name for profile in self.profiles]

    @property
    def stem(self) -> str:
        return PurePath(self.files[0].name).name.partition(".")[0]

    def renamed(self, names: Iterable[str]) -> "Sample":
        profiles = (
            Profile(name, old.cells) for name, old in zip(names, self.profiles, strict=True)
        )
        return replace(self, profiles=tuple(profiles))

    def is_like(self, other: "Sample") -> bool:
        """Whether both may be parts of one log, in which a column can be new."""
        ours, theirs = ({folded(name) for name in side.columns} for side in (self, other))
        if self.headless or other.headless:
            return len(ours) == len(theirs) and self.headless == other.headless
        return len(ours & theirs) >= max(3, min(len(ours), len(theirs)))


def series(files: Iterable[File]) -> list[list[File]]:
    """Files whose names differ only in their numbers belong together. The largest come first."""
    groups: dict[str, list[File]] = {}
    for file in files:
        groups.setdefault(re.sub(r"\d+", "0", file.name), []).append(file)
    return sorted(groups.values(), key=_size, reverse=True)


def _size(files: Iterable[File]) -> int:
    return sum(file.path.stat().st_size for file in files)


def take_sample(
    files: Sequence[File], source: Source, named: Sequence[str] | None
) -> Sample | None:
    """None if no file has a row. `named` are the columns, should the files have no header."""
    for file in reversed(files):
        header, profiles = _read(file, source)
        headless = _is_data(header, profiles)
        if headless:
            numbered = [f"column_{at + 1}" for at in range(len(header))]
            fitting = named if named and len(named) == len(header) else numbered
            _, profiles = _read(file, source.model_copy(update={"columns": tuple(fitting)}))
        if profiles:
            return Sample(tuple(files), profiles, headless, _size(files))
    return None


def _read(file: File, source: Source) -> tuple[tuple[str, ...], tuple[Profile, ...]]:
    tables: list[pa.Table] = []
    with open_rows(file, source) as rows:
        for chunk in rows.chunks:
            if len(chunk.cells) and not (chunk.unfinished and tables):
                tables.append(chunk.cells)
            if sum(map(len, tables)) >= _ROWS:
                break
    if not tables:
        return rows.columns, ()
    table = pa.concat_tables(table for table in tables if table.schema == tables[0].schema)[:_ROWS]
    profiles = map(Profile, table.column_names, map(values.plain, table.columns))
    return rows.columns, tuple(profiles)


def _is_data(header: Sequence[str], profiles: Sequence[Profile]) -> bool:
    """Whether what was taken for a header is a row like the others."""
    if not header or any(not pa.types.is_string(profile.cells.type) for profile in profiles):
        return False
    numeric = [profile.name for profile in profiles if profile.has(_DATA_LIKE) > 0.9]
    if numeric or not profiles:
        return 2 * sum(bool(re.match(_DATA_LIKE, name)) for name in numeric or header) > len(
            numeric
        )
    return any(profile.name in profile.distinct.to_pylist() for profile in profiles)
