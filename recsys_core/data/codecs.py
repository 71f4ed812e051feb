"""From one column's values to the numbers that a network reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.data.hashing import hash_column, list_lengths
from recsys_core.data.ragged import positions
from recsys_core.recipe.data import Vocabularies

PADDING, UNKNOWN, FIRST_ID = 0, 1, 2
MAX_VALUES = 32
"""How many of a multi-valued cell's ids count."""

_QUANTILES = 101


@dataclass(frozen=True)
class Vocabulary:
    """Ids to codes: padding, unknown, each id from the most frequent down, then hashed rows."""

    table: pa.Table
    """`id` and its `count` in training."""
    hashed: int = 0
    """How many rows are shared by the ids that found no room."""
    width: int = 0
    """For a multi-valued column, the codes per cell."""

    @classmethod
    def fit(cls, counts: pa.Table, limits: Vocabularies, width: int = 0) -> Self:
        counts = counts.filter(counts["count"].to_numpy() >= limits.min_count)
        counts = counts.sort_by([("count", "descending"), ("id", "ascending")])
        hashed = max(1, limits.max_size // 8) if len(counts) > limits.max_size else 0
        return cls(counts.slice(0, limits.max_size).combine_chunks(), hashed, width)

    def __len__(self) -> int:
        return FIRST_ID + len(self.table) + self.hashed

    @cached_property
    def keys(self) -> pd.Index:
        return pd.Index(hash_column(self.table["id"]))

    @property
    def counts(self) -> np.ndarray:
        """How often each code occurred in training, and 1 where that is not known."""
        return np.pad(self.table["count"].to_numpy(), (FIRST_ID, self.hashed), constant_values=1)

    def codes(self, keys: np.ndarray) -> np.ndarray:
        """The codes of ids that are already hashed."""
        found = self.keys.get_indexer(keys)
        other: np.ndarray | int = UNKNOWN
        if self.hashed:
            other = len(self) - 1 - (keys % np.uint64(self.hashed)).astype(np.int64)
        return np.where(found >= 0, found + FIRST_ID, other).astype(np.int32)

    def encode(self, column: pa.Array) -> np.ndarray:
        """Codes [rows], or zero-padded [rows, width]."""
        if not self.width:
            blank = column.is_null().to_numpy(zero_copy_only=False)
            return np.where(blank, UNKNOWN, self.codes(hash_column(column)))
        lengths = list_lengths(column)
        row, place = np.repeat(np.arange(len(column)), lengths), positions(lengths)
        fits = place < self.width
        codes = np.full((len(column), self.width), PADDING, np.int32)
        codes[row[fits], place[fits]] = self.codes(hash_column(column.flatten()))[fits]
        return codes


@dataclass(frozen=True)
class Scaler:
    """Numbers to their rank among the training values, which no outlier or unit disturbs."""

    table: pa.Table
    """Evenly spaced quantiles, in one column per dimension."""

    @classmethod
    def fit(cls, column: pa.Array, dimension: int) -> Self:
        vectors = _vectors(column, dimension)
        levels = np.linspace(0, 1, _QUANTILES)
        known = [values[np.isfinite(values)] for values in vectors.T]
        quantiles = [np.quantile(v if len(v) else [0], levels, method="nearest") for v in known]
        return cls(pa.table({str(i): q.astype(np.float32) for i, q in enumerate(quantiles)}))

    @property
    def dimension(self) -> int:
        return int(self.table.num_columns)

    @cached_property
    def _curves(self) -> list[tuple[np.ndarray, np.ndarray]]:
        curves = []
        for quantiles in self.table.columns:
            values, first, ties = np.unique(quantiles, return_index=True, return_counts=True)
            curves.append((values, ((first + ties / 2) / _QUANTILES - 0.5) * 12**0.5))
        return curves

    def encode(self, column: pa.Array) -> np.ndarray:
        """[rows, dimension + 1]: ranks of mean 0 and variance 1, then 1 where one is missing."""
        vectors = _vectors(column, self.dimension)
        ranks = [np.interp(v, *curve) for v, curve in zip(vectors.T, self._curves, strict=True)]
        missing = np.isnan(vectors).any(axis=1)
        return np.nan_to_num(np.stack([*ranks, missing], axis=1)).astype(np.float32)


Codec = Vocabulary | Scaler


def _vectors(column: pa.Array, dimension: int) -> np.ndarray:
    vectors = np.full((len(column), dimension), np.nan, np.float32)
    given = column.flatten().to_numpy(zero_copy_only=False)
    vectors[list_lengths(column) > 0] = given.reshape(-1, dimension)
    return vectors
