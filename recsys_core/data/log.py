"""A recipe's input files as canonical Parquet, each file parsed once and cached by its content."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recsys_core.data.cleaning import clean_rows
from recsys_core.data.files.formats import open_rows
from recsys_core.data.files.locating import File, locate
from recsys_core.data.files.rows import text_table
from recsys_core.data.lookups import read_lookup
from recsys_core.data.parsing import canonical_names, parse_columns
from recsys_core.data.schema import KEYS, Schema
from recsys_core.data.settling import settle_schema
from recsys_core.data.spreading import Spread
from recsys_core.errors import BadInput
from recsys_core.folders import DRAFT_SUFFIX, drafting
from recsys_core.recipe import Recipe
from recsys_core.recipe.data import Data, Source
from recsys_core.recipe.urls import public_url

FORMAT = 1
"""Raise this whenever a file would parse to other rows than before."""


@dataclass(frozen=True)
class Log:
    """A parsed log. `schema.py` lists its canonical columns."""

    schema: Schema
    files: tuple[Path, ...]  # the kept rows of each input file that has any, in order
    dropped: dict[str, int]  # rows by reason
    items: pa.Table | None  # `item`, unique, and the features that come from this table
    users: pa.Table | None  # likewise, by `user`
    columns: tuple[str, ...]  # the log's own column names
    digest: str


def data_digest(recipe: Recipe) -> str:
    """A digest of the bytes of every input file."""
    with TemporaryDirectory() as scratch:
        inputs = _inputs(recipe.data, Path(scratch))
        return _digest({role: [file.digest() for file in files] for role, files in inputs.items()})


def read_log(recipe: Recipe, cache: Path, like: Schema | None = None, spread: Spread = map) -> Log:
    """With `like`, a model's schema, today's events get its labels and features, and no tables."""
    data = recipe.data
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(DRAFT_SUFFIX, ".", cache) as folder:
        scratch = Path(folder)
        inputs = _inputs(data, scratch)
        schema, columns = settle_schema(recipe, inputs["log"])
        if like:
            roles = ("user", "item", "time", "clock", "embeds_user")
            today = {role: getattr(schema, role) for role in roles}
            schema, inputs = like.model_copy(update=today), {"log": inputs["log"]}
        digests, tables = {}, {}
        for role in KEYS.keys() & inputs.keys():
            copies = [file.copied(scratch) for file in inputs[role]]
            features = [column for column in schema.columns if column.origin == role]
            tables[role] = read_lookup(copies, getattr(data, role), KEYS[role], features)
            digests[role] = [copy.digest() for copy in copies]
        parsing = _Parsing.of(data, schema, cache)
        digests["log"] = parsing.parse(inputs["log"], scratch, spread)
    files, dropped = _tally(map(parsing.target, digests["log"]), data)
    for role, table in tables.items():
        _check_join(files, table, role)
    items, users = tables.get("items"), tables.get("users")
    return Log(schema, files, dropped, items, users, columns, _digest(digests))


def _inputs(data: Data, scratch: Path) -> dict[str, list[File]]:
    """The files of the log and of each table. A table may lie in the log's folder."""
    tables = {
        role: locate(source.path, scratch) for role in KEYS if (source := getattr(data, role))
    }
    taken = {file.name for files in tables.values() for file in files}
    log = locate(data.path, scratch)
    return {"log": [file for file in log if file.name not in taken] or log, **tables}


def _digest(settings: object) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class _Parsing:
    """How files become Parquet in the cache. It holds no input's path, nor so its credentials."""

    source: Source
    schema: Schema
    cache: Path

    @classmethod
    def of(cls, data: Data, schema: Schema, cache: Path) -> Self:
        spelling = data.model_dump(include=set(Source.model_fields))
        return cls(Source.model_validate(spelling | {"path": ""}), schema, cache)

    def target(self, digest: str) -> Path:
        spelling = self.source.model_dump(exclude={"path"})
        key = _digest([FORMAT, digest, spelling, self.schema.model_dump_json()])
        return self.cache / f"{key[:32]}.parquet"

    def parse(self, files: Iterable[File], scratch: Path, spread: Spread) -> list[str]:
        """Parse the files that the cache lacks. Returns the digest of each file's parsed bytes."""
        digests = []

        def lacking() -> Iterator[tuple[File, str]]:
            for file in files:
                digest = file.digest()
                if not self._holds(digest) and not file.private:
                    # Its writer may still be at work, so a copy is hashed and parsed.
                    file = file.copied(scratch)
                    digest = file.digest()
                digests.append(digest)
                if not self._holds(digest):
                    yield file, digest

        for copy in spread(self._parse, lacking()):
            copy.unlink()
        return digests

    def _holds(self, digest: str) -> bool:
        try:
            os.utime(self.target(digest))
        except FileNotFoundError:
            return False
        return True

    def _parse(self, job: tuple[File, str]) -> Path:
        file, digest = job
        with drafting(self.target(digest)) as draft:
            _write(file, self.source, self.schema, draft)
        return file.path


def _write(file: File, source: Source, schema: Schema, target: Path) -> None:
    layout = parse_columns(
        text_table([], schema.log_columns), schema, canonical_names(schema)
    ).schema
    dropped: Counter[str] = Counter()
    with (
        open_rows(file, source, schema.log_columns) as rows,
        pq.ParquetWriter(
            target, layout, compression="lz4", use_dictionary=["outcome"], write_statistics=False
        ) as writer,
    ):
        for table in filter(len, clean_rows(rows, schema, dropped)):
            writer.write_table(table)
        writer.add_key_value_metadata({"dropped": json.dumps(dropped)})


def _tally(paths: Iterable[Path], data: Data) -> tuple[tuple[Path, ...], dict[str, int]]:
    files = []
    dropped: Counter[str] = Counter()
    for path in paths:
        footer = pq.read_metadata(path)
        dropped.update(json.loads(footer.metadata[b"dropped"]))
        files += [path] if footer.num_rows else []
    if not files:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise BadInput(
            f"{public_url(data.path)}: every row was dropped ({reasons}); "
            "check the columns named under `data`"
        )
    return tuple(files), dict(sorted(dropped.items()))


def _check_join(files: Iterable[Path], table: pa.Table, role: str) -> None:
    key = KEYS[role]
    for path in files:
        with pq.ParquetFile(path) as parquet:
            for batch in parquet.iter_batches(columns=[key]):
                if pc.is_in(table[key].combine_chunks(), batch[key]).true_count:
                    return
    raise BadInput(
        f"data.{role}.key: none of the table's ids, such as {table[key][0].as_py()!r}, is in the "
        f"log, whose ids are like {batch[key][0].as_py()!r}; name the column that holds those"
    )
