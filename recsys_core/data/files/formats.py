"""Opens a file as rows. Its first bytes tell its format, whatever its name."""

import codecs
import io
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import BinaryIO, TextIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.data.files import rows
from recsys_core.data.files.delimited import read_delimited
from recsys_core.data.files.json_lines import read_json_lines
from recsys_core.data.files.locating import File
from recsys_core.data.files.rows import Chunk, Rows
from recsys_core.data.names import folded
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Source

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2"}


@contextmanager
def open_rows(file: File, source: Source, expected: Collection[str] = ()) -> Iterator[Rows]:
    """`expected` names help to find the header. Any BadInput from inside gains the file's name."""
    try:
        with ExitStack() as stack:
            with _decoding(source):
                found = _read(stack.enter_context(file.open()), source, expected, stack)
            yield replace(found, chunks=_decoded(found.chunks, source))
    except BadInput as error:
        raise BadInput(f"{file.name}: {error}") from None


def _read(stream: BinaryIO, source: Source, expected: Collection[str], stack: ExitStack) -> Rows:
    magic = stream.read(8)
    stream.seek(0)
    if magic.startswith(b"PAR1"):
        return _read_parquet(stream, expected)
    if magic.startswith(b"PK\x03\x04"):
        from recsys_core.data.files.workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(stream, source, expected)
    for start, codec in _CODECS.items():
        if magic.startswith(start):
            stream = pa.CompressedInputStream(stream, codec)
    is_utf8 = codecs.lookup(source.encoding).name == "utf-8"
    text = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else source.encoding)
    return _read_text(stack.enter_context(text), source, expected)


def _read_text(text: TextIO, source: Source, expected: Collection[str]) -> Rows:
    head = rows.read_block(text, 1, rows.START)
    if "\0" in head[:16]:  # UTF-16 or a binary format, which may still decode
        raise UnicodeError
    if not head.strip() and not text.read(1):
        return Rows((), iter(()))
    if re.match(r'\s*\{\s*"', head):
        return read_json_lines(text, head, expected)
    if re.match(r'\s*\[\s*\{\s*"', head):
        raise BadInput("is one JSON array; save it as JSON Lines, one object per line")
    if not "".join(head.split("\n", rows.HEAD)[: rows.HEAD]).strip():
        raise BadInput(f"has nothing in its first {rows.HEAD} lines; remove them")
    return read_delimited(text, head, source, expected)


def _read_parquet(stream: BinaryIO, expected: Collection[str]) -> Rows:
    parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
    columns, wanted = parquet.schema_arrow.names, {folded(name) for name in expected}

    def chunks() -> Iterator[Chunk]:
        row, read = 1, [name for name in columns if folded(name) in wanted] or None
        size = max(1, rows.BLOCK // max(_values_per_row(parquet.metadata), 32))
        for batch in parquet.iter_batches(size, columns=read, use_threads=False):
            yield Chunk(pa.table(batch), np.arange(row, row + len(batch)))
            row += len(batch)

    return Rows(tuple(columns), chunks(), unit="row")


def _values_per_row(footer: pq.FileMetaData) -> int:
    """A row with a history or a vector can be thousands of values."""
    if not footer.num_rows:
        return 0
    group = footer.row_group(0)
    total = sum(group.column(at).num_values for at in range(group.num_columns))
    return total // max(group.num_rows, 1)


def _decoded(chunks: Iterator[Chunk], source: Source) -> Iterator[Chunk]:
    with _decoding(source):
        yield from chunks


@contextmanager
def _decoding(source: Source) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise BadInput(
            f"is not {source.encoding} text; set `encoding` beside its `path` in the recipe, "
            "such as latin-1, cp1252 or utf-16"
        ) from None
    except (OSError, EOFError, pa.ArrowInvalid, zlib.error, BadZipFile, ParseError) as error:
        if getattr(error, "errno", None):  # The system's own errors have a number; Arrow's do not.
            raise
        raise BadInput(f"is damaged or only partly written ({error}); replace it") from None
