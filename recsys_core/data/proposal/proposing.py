"""From a path to the text of a recipe."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from recsys_core.data.files.locating import File, is_data, locate
from recsys_core.data.proposal import writing
from recsys_core.data.proposal.features import suggest_features
from recsys_core.data.proposal.roles import Roles, find_roles
from recsys_core.data.proposal.samples import Sample, series, take_sample
from recsys_core.data.proposal.tables import Table, find_tables, side_in_name
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Source
from recsys_core.recipe.explaining import explain
from recsys_core.recipe.urls import is_url, public_url

_MOST_SERIES = 30
_GENERIC = re.compile(r"(ratings?|logs?|events?|interactions?|train|data|clicks?|[\d\W_]*)$", re.I)


def propose(
    path: Path | str,
    columns: Sequence[str] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> str:
    """A commented recipe for a file, folder, glob or URL. `columns` stand in for a header."""
    path = str(path) if is_url(str(path)) else str(Path(path).expanduser().resolve())
    spelling = {
        key: given for key, given in (("separator", separator), ("encoding", encoding)) if given
    }
    source = _source({"path": path, **spelling})
    with TemporaryDirectory() as scratch:
        samples, unread = _samples(series(locate(path, Path(scratch))), source, columns)
    if not samples:
        raise unread[0] if unread else BadInput(f"{public_url(path)}: there are no rows here")
    log = max(samples, key=_likeness_to_a_log)
    others = [sample for sample in samples if not (sample is log or sample.is_like(log))]
    beside, unread_beside = _samples(series(_neighbours(path)), source, None)
    in_parts = len(samples) - len(others) > 1
    log, roles = _understood(log, columns)
    tables = find_tables(roles, others + beside)
    # A folder can stand for its log only if it holds nothing else but the joined tables.
    if unread or (others and not (in_parts and len(others) == len(tables))):
        path = _pattern(log)
    lines = [
        "# Proposed by `recsys init`. Look at each line marked UNSURE, then run `recsys check`.",
        writing.line(0, "name", _name(source.path, log)),
        "data:",
        *(writing.line(1, key, value) for key, value in {"path": path, **spelling}.items()),
        *(writing.column_lines(log, bool(columns)) if log.headless else ()),
        *writing.role_lines(roles),
        *(writing.line(1, f"{side}s", _lookup(table) | spelling) for side, table in tables.items()),
        *(f"  {writing.comment(f'Not read: {error}')}" for error in unread + unread_beside),
        *_feature_lines(log, roles, tables, bool(columns)),
    ]
    return "\n".join(lines) + "\n"


def _source(settings: dict[str, str]) -> Source:
    try:
        return Source.model_validate(settings)
    except ValidationError as error:
        raise BadInput(explain(error)) from None


def _samples(
    groups: Sequence[Sequence[File]], source: Source, columns: Sequence[str] | None
) -> tuple[list[Sample], list[BadInput]]:
    samples: list[Sample] = []
    unread = []
    for files in groups[:_MOST_SERIES]:
        try:
            samples += filter(None, [take_sample(files, source, columns)])
        except BadInput as error:
            unread.append(error)
    return samples, unread


def _neighbours(path: str) -> Iterator[File]:
    """Beside a log that is one file, the files that are called after items or users."""
    if is_url(path) or not Path(path).is_file():
        return
    for file in sorted(Path(path).parent.glob("*")):
        if (
            str(file) != path
            and file.is_file()
            and is_data(PurePath(file.name))
            and side_in_name(file.stem)
        ):
            yield File(str(file), file)


def _likeness_to_a_log(sample: Sample) -> tuple[bool, int, int]:
    roles = find_roles(sample.profiles)
    return (
        roles.is_complete,
        len(roles.found.keys() & {"user", "item"} - roles.doubts.keys()),
        sample.size,
    )


def _understood(log: Sample, columns: Sequence[str] | None) -> tuple[Sample, Roles]:
    """The log's roles. Columns that nobody has named are called after them."""
    if columns and list(columns) != log.columns:
        problem = (
            f"has {len(log.columns)} columns, not {len(columns)}"
            if log.headless
            else "has a header"
        )
        raise BadInput(f"--columns: {log.files[-1].name} {problem}")
    roles = find_roles(log.profiles)
    if columns or not log.headless:
        return log, roles
    names = {profile: role for role, profile in roles.found.items()}
    log = log.renamed(names.get(profile, profile.name) for profile in log.profiles)
    return log, replace(
        roles, found={each.name: each for each in log.profiles if each.name in roles.found}
    )


def _feature_lines(
    log: Sample, roles: Roles, tables: dict[str, Table], named: bool
) -> Iterator[str]:
    suggestions = list(suggest_features(log.profiles, roles, tables))
    if log.headless and not named:
        remark = "add it once it has a name"
        suggestions = [
            replace(each, side=None, remark=remark) if each.name in log.columns else each
            for each in suggestions
        ]
    return writing.feature_lines(suggestions)


def _pattern(sample: Sample) -> str:
    """The sample's one file, or a glob with a star for each number that differs in its series."""
    pieces = zip(*(re.split(r"(\d+)", file.name) for file in sample.files), strict=True)
    varied = (piece[0] if len(set(piece)) == 1 else "*" for piece in pieces)
    pattern = "".join(varied)
    # Tomorrow's file may be of another month or year.
    return re.sub(r"(?:\d+[-_])*\*(?:[-_](?:\d+|\*))*", "*", pattern)


def _lookup(table: Table) -> dict[str, Any]:
    columns = {"columns": table.sample.columns} if table.sample.headless else {}
    return {"path": _pattern(table.sample), "key": table.key.name, **columns}


def _name(path: str, log: Sample) -> str:
    place = PurePath(public_url(path))
    choices = [part.partition(".")[0] for part in (place.name, place.parent.name)]
    telling = next((choice for choice in choices if not _GENERIC.match(choice)), log.stem)
    return re.sub(r"[^A-Za-z0-9_]+", "-", telling).strip("-")[:60] or "model"
