"""Tables of item and user attributes."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from recsys_core.data import values
from recsys_core.data.files.formats import open_rows
from recsys_core.data.files.locating import File
from recsys_core.data.files.rows import at_its_line
from recsys_core.data.parsing import Parser, feature_parser, parse_column
from recsys_core.data.schema import Column
from recsys_core.errors import BadInput
from recsys_core.recipe.data import Lookup

logger = logging.getLogger(__name__)


def read_lookup(files: Sequence[File], source: Lookup, key: str, columns: list[Column]) -> pa.Table:
    """The id under the name `key`, and the columns' slots. Of a repeated id, the last row holds."""
    parsers: dict[str, tuple[str, Parser]] = {key: (source.key, values.ids)}
    parsers |= {column.slot: (column.name, feature_parser(column.feature)) for column in columns}
    expected = [name for name, _ in parsers.values()]
    parts = []
    for file in files:
        with open_rows(file, source, expected) as rows:
            rows.require(expected)
            for chunk in rows.chunks:
                raw = chunk.holding(expected)
                with at_its_line(chunk, rows.unit):
                    parts.append(
                        pa.table({to: parse_column(raw, *how) for to, how in parsers.items()})
                    )
    if not sum(len(part) - part[key].null_count for part in parts):
        raise BadInput(f"{files[0].name}: has no row with an id under {source.key!r}")
    table = pa.concat_tables(parts)
    return _last_of_each(table.filter(table[key].is_valid()), key, files[0].name)


def _last_of_each(table: pa.Table, key: str, name: str) -> pa.Table:
    distinct = values.plain(table[key]).dictionary_encode()
    last = np.zeros(len(distinct.dictionary), int)
    np.maximum.at(last, distinct.indices.to_numpy(), np.arange(len(table)))
    if repeats := len(table) - len(last):
        logger.warning("%s: %d rows repeat an id; the last row of each is used", name, repeats)
    return table.take(last).combine_chunks()
