"""Settles a log's schema from its recipe and a first look at its files."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from recsys_core.data import names
from recsys_core.data.files.formats import open_rows
from recsys_core.data.files.locating import File
from recsys_core.data.parsing import cells_of
from recsys_core.data.schema import Column, Origin, Schema
from recsys_core.data.times import Clock, settle_clock
from recsys_core.errors import BadInput
from recsys_core.recipe import Recipe
from recsys_core.recipe.data import Data, Side
from recsys_core.recipe.urls import public_url

_TABLES: dict[Side, Origin] = {"item": "items", "user": "users", "context": "log"}


def settle_schema(recipe: Recipe, files: Sequence[File]) -> tuple[Schema, tuple[str, ...]]:
    """The schema, and the log's own column names: those of its last file that has any."""
    data = recipe.data
    assumed = _schema(recipe, None, None)
    columns = _last_header(files, data, assumed)
    clock = _clock(files, data, assumed) if data.time else None
    return _schema(recipe, columns, clock), columns


def _schema(recipe: Recipe, header: Sequence[str] | None, clock: Clock | None) -> Schema:
    data = recipe.data
    features = [
        (side, *named) for side in _TABLES for named in getattr(recipe.features, side).items()
    ]
    columns = tuple(
        Column(
            name=name,
            slot=f"feature_{number}",
            side=side,
            origin="log" if header is None else _origin(name, side, data, header),
            feature=feature,
        )
        for number, (side, name, feature) in enumerate(features)
    )
    return Schema(
        user=data.user,
        item=data.item,
        time=data.time,
        clock=clock,
        label=data.label,
        history=data.history,
        history_separator=data.history_separator,
        sequences=recipe.history.sequences,
        columns=columns,
    )


def _origin(name: str, side: Side, data: Data, header: Sequence[str]) -> Origin:
    if names.position(name, header) is not None:
        return "log"
    if getattr(data, _TABLES[side], None):
        return _TABLES[side]
    table = f", or give data.{_TABLES[side]} a table that has it" if side != "context" else ""
    raise BadInput(f"features.{side}: the log has {names.missing(name, header)}; remove it{table}")


def _last_header(files: Sequence[File], data: Data, schema: Schema) -> tuple[str, ...]:
    for file in reversed(files):
        with open_rows(file, data, schema.log_columns) as rows:
            rows.require(schema.required_columns)
            if any(len(chunk.cells) for chunk in rows.chunks):
                return rows.columns
    raise BadInput(f"{public_url(data.path)}: the log has no rows")


def _clock(files: Sequence[File], data: Data, schema: Schema) -> Clock:
    name, reading = str(data.time), []

    def times() -> Iterator[pa.Array]:
        for file in files:
            reading.append(file)
            with open_rows(file, data, schema.log_columns) as rows:
                rows.require(schema.required_columns)
                yield from (cells_of(chunk.holding([name]), name) for chunk in rows.chunks)
            reading.pop()

    try:
        return settle_clock(times(), data.time_format)
    except BadInput as error:
        if data.time_format or (reading and str(error).startswith(reading[0].name)):
            raise
        raise BadInput(f"{public_url(data.path)}: column {name!r}: {error}") from None
