"""A model's attention over a few real histories."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.data.dataset import Dataset
from recsys_core.data.hashing import whole
from recsys_core.data.requests import PREFIX
from recsys_core.data.unparsing import raw_rows
from recsys_core.predictor import Predictor

_USERS, _EVENTS, _FEATURES = 4, 8, 2
_SEARCHED_ROWS, _LONGEST_TEXT = 2000, 120


@dataclass(frozen=True)
class Event:
    back: int
    """1 for the newest."""
    cells: list[str]
    weight: float
    share: float
    """Of the largest weight, in size."""


@dataclass(frozen=True)
class Example:
    title: str
    columns: list[str]
    candidate: list[str]
    score: float
    length: int
    events: list[Event]


def examples(
    predictor: Predictor, dataset: Dataset, split: str, rows: pd.DataFrame
) -> list[Example]:
    """`rows` are the model's predictions. Pooling has no attention to show."""
    chosen = _choose(rows.head(_SEARCHED_ROWS))
    if predictor.card.model.kind == "pooling" or chosen.empty:
        return []
    lines = predictor.explain(raw_rows(dataset, split, chosen.index.max() + 1).loc[chosen.index])
    return [
        _example(predictor, chosen.loc[events["row"].iloc[0]], events)
        for _, events in lines.groupby(["row", "sequence"], sort=False)
    ]


def _choose(rows: pd.DataFrame) -> pd.DataFrame:
    """The first positive of each of a few users, those with a history worth showing first."""
    rows = rows[(rows["label"] == 1) & (rows["hist_len"] > 0)]
    rows = rows.sort_values("hist_len", key=lambda length: length < _EVENTS, kind="stable")
    return rows[rows["user"].isna() | ~rows["user"].duplicated()].head(_USERS)


def _example(predictor: Predictor, row: pd.Series, lines: pd.DataFrame) -> Example:
    schema, weights = predictor.encoder.schema, lines["weight"].to_numpy()
    items = [row["item"], *lines[PREFIX + schema.item]]
    columns = {schema.item: _texts(items)} | _looked_up(predictor, items)
    logged = [c.name for c in schema.columns if c.side == "item"][:_FEATURES]
    for name in [*logged, *([schema.label.column] if schema.label else [])]:
        if PREFIX + name in lines:
            columns[name] = _texts([None, *lines[PREFIX + name]])
    candidate, *past = map(list, zip(*columns.values(), strict=True))
    sizes = np.abs(weights) / (np.abs(weights).max() or 1)
    heaviest = sizes.argsort(kind="stable")[::-1][:_EVENTS]
    events = [Event(len(past) - at, past[at], weights[at], sizes[at]) for at in heaviest]
    whose = f"{schema.user} {row['user'][:_LONGEST_TEXT]}" if schema.user else "A user"
    title = f"{whose}: {lines['sequence'].iloc[0]}"
    return Example(title, list(columns), candidate, row["score"], len(past), events)


def _looked_up(predictor: Predictor, items: list[str]) -> dict[str, list[str]]:
    """What the items table says of each, since an id alone tells a reader nothing."""
    if (table := predictor.encoder.tables.get("items")) is None:
        return {}
    known = whole(table["item"])
    found = table.take(pc.index_in(pa.array(items, known.type), known))
    columns = [c for c in predictor.encoder.schema.columns if c.origin == "items"][:_FEATURES]
    return {column.name: _texts(found[column.slot].to_pylist()) for column in columns}


def _texts(values: Iterable[Any]) -> list[str]:
    return [_text(value)[:_LONGEST_TEXT] for value in values]


def _text(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return ", ".join(map(_text, value))
    if pd.isna(value):
        return ""
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)
