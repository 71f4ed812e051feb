"""Stable 64-bit hashes of whole columns. Stored datasets and models rely on their values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.ragged import run_starts


def mix(*columns: np.ndarray | int) -> np.ndarray:
    """One well-spread hash per row of some integer columns, by SplitMix64's finaliser."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = (state ^ np.asarray(column).astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def fraction(hashes: np.ndarray) -> np.ndarray:
    """Hashes as numbers spread evenly over [0, 1)."""
    return (hashes >> np.uint64(11)) / 2.0**53


def distinct(*hashes: np.ndarray) -> np.ndarray:
    """Each value once, in order. On millions, sorting is many times as fast as `np.unique`."""
    values = np.concatenate(hashes)
    values.sort()
    return values[run_starts(values)]


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def list_lengths(column: pa.Array) -> np.ndarray:
    return pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)


def hash_column(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A hash of each value: text, a number, or a list or struct of those."""
    column = whole(column)
    if pa.types.is_struct(column.type):
        return mix(*(hash_column(field) for field in column.flatten()))
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return _hash_lists(column)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        coded = column.fill_null("").dictionary_encode()
        texts = coded.dictionary.to_numpy(zero_copy_only=False)
        return pd.util.hash_array(texts, categorize=False)[coded.indices.to_numpy()]
    if pa.types.is_floating(column.type):
        return mix(column.cast(pa.float64()).fill_null(np.nan).to_numpy().view(np.uint64))
    return mix(column.cast(pa.int64(), safe=False).fill_null(-1).to_numpy())


def hash_rows(table: pa.Table, names: list[str]) -> np.ndarray:
    """A hash of each row's values in those of the named columns that the table has."""
    columns = [hash_column(table[name]) for name in names if name in table.column_names]
    return mix(np.zeros(len(table), np.uint64), *columns)


def _hash_lists(column: pa.Array) -> np.ndarray:
    lengths = list_lengths(column)
    stops = lengths.cumsum()
    positions = np.arange(lengths.sum()) - np.repeat(stops - lengths, lengths)
    running = np.append(np.uint64(0), mix(hash_column(column.flatten()), positions).cumsum())
    return running[stops] - running[stops - lengths]
