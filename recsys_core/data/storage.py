"""Segments in Parquet: one row each, its events zero-padded to one length.

rows.<name>            list             one value per scored row
history_S.<name>       fixed-size list  one value per event, oldest first, padding last
history_S.length       int              how many of those are real
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.data.hashing import list_lengths
from recsys_core.data.ragged import Arrays, Ragged, offsets_of, ranges
from recsys_core.data.segments import Segments

_PADDED_EVENTS_PER_GROUP = 1 << 17


def write_segments(segments: Segments, path: Path) -> None:
    widths = [int(history.lengths.max(initial=1)) for history in segments.histories]
    step = max(1, _PADDED_EVENTS_PER_GROUP // sum(widths))
    schema = _padded(segments.slice(0, 0), widths).schema
    options = {"write_statistics": False, "use_dictionary": False, "write_batch_size": 1 << 14}
    with pq.ParquetWriter(path, schema, compression="zstd", **options) as writer:
        for start in range(0, len(segments), step):
            writer.write_table(_padded(segments.slice(start, start + step), widths))


def read_segments(path: Path) -> Segments:
    with pq.ParquetFile(path) as file:
        parts = [_unpadded(file.read_row_group(group)) for group in range(file.num_row_groups)]
        return Segments.concatenate(parts or [_unpadded(file.read())])


def to_arrow(values: np.ndarray) -> pa.Array:
    """An array of any rank as nested fixed-size lists."""
    array = pa.array(values.reshape(-1))
    for width in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, width)
    return array


def to_numpy(array: pa.Array) -> np.ndarray:
    shape = [len(array)]
    while pa.types.is_fixed_size_list(array.type):
        shape.append(array.type.list_size)
        array = array.flatten()
    return array.to_numpy(zero_copy_only=False, writable=True).reshape(shape)


def pad(history: Ragged, width: int) -> Arrays:
    """Each column as [runs, width, ...], with zeros after a run's end."""
    runs = len(history.lengths)
    slots = ranges(np.arange(runs) * width, history.lengths)
    padded = {}
    for name, values in history.values.items():
        flat = np.zeros((runs * width, *values.shape[1:]), values.dtype)
        flat[slots] = values
        padded[name] = flat.reshape(runs, width, *values.shape[1:])
    return padded


def _padded(segments: Segments, widths: list[int]) -> pa.Table:
    columns = {
        f"rows.{name}": pa.ListArray.from_arrays(segments.rows.offsets, to_arrow(values))
        for name, values in segments.rows.values.items()
    }
    for number, (history, width) in enumerate(zip(segments.histories, widths, strict=True)):
        padded = pad(history, width) | {"length": history.lengths}
        columns |= {f"history_{number}.{name}": to_arrow(v) for name, v in padded.items()}
    return pa.table(columns)


def _unpadded(table: pa.Table) -> Segments:
    groups: dict[str, dict[str, pa.Array]] = {}
    for column in table.column_names:
        group, name = column.split(".")
        groups.setdefault(group, {})[name] = table[column].combine_chunks()
    rows = groups.pop("rows")
    histories = tuple(_real_events(columns) for columns in groups.values())
    return Segments(_flattened(rows, list_lengths(rows["index"]), lambda v: v), histories)


def _real_events(columns: dict[str, pa.Array]) -> Ragged:
    lengths = columns.pop("length").to_numpy()
    real = ranges(np.arange(len(lengths)) * columns["item"].type.list_size, lengths)
    return _flattened(columns, lengths, lambda values: values.take(real))


def _flattened(
    columns: dict[str, pa.Array], lengths: np.ndarray, keep: Callable[[pa.Array], pa.Array]
) -> Ragged:
    values = {name: to_numpy(keep(column.flatten())) for name, column in columns.items()}
    return Ragged(values, offsets_of(lengths))
