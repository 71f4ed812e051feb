"""What a network has to beat: the item's own record, and boosted trees on the same signals."""

from collections.abc import Iterable, Iterator
from typing import get_args

import numpy as np
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from recsys_core.batching import Batcher
from recsys_core.data.codecs import FIRST_ID
from recsys_core.data.dataset import Dataset
from recsys_core.data.segments import Segments
from recsys_core.recipe.modelling import Signal
from recsys_core.scoring import batches

_MAX_ROWS = 500_000
_CATEGORIES, _COMMON_VALUES = 255, 32

_Table = tuple[np.ndarray, np.ndarray]
"""Columns, and labels."""


def baselines(dataset: Dataset, split: str = "test") -> dict[str, np.ndarray]:
    """Each baseline's scores, in the order of the split's rows."""
    return {"popularity": popularity(dataset, split), "trees": trees(dataset, split)}


def popularity(dataset: Dataset, split: str) -> np.ndarray:
    """The item's rate of positives among the training samples, shrunk towards the overall rate."""
    items = len(dataset.encoder.items)
    shown, positive = np.zeros((2, items))
    for segments in dataset.training(seed=0, epoch=0):
        rows = segments.rows.values
        shown += np.bincount(rows["item"], minlength=items)
        positive += np.bincount(rows["item"], rows["label"], minlength=items)
    rates = (positive + 5 * positive.sum() / shown.sum()) / (shown + 5)
    return rates[dataset.encoder.items.codes(dataset.held_out_rows(split)["item_key"].to_numpy())]


def trees(dataset: Dataset, split: str) -> np.ndarray:
    """Histogram boosting on the counters, summaries and features that the networks read."""
    batcher = Batcher(dataset.encoder, get_args(Signal))
    training = (some for part in dataset.training(seed=0, epoch=0) for some in part.split(4096))
    x, y = _stacked(_first(_table(batcher, [segments]) for segments in training))
    valid_x, valid_y = _stacked(_first(_held_out(batcher, dataset, "valid")))
    categories = sum(column.feature.kind == "sparse" for column in dataset.encoder.schema.columns)
    booster = HistGradientBoostingClassifier(
        learning_rate=0.1,
        max_iter=500,
        min_samples_leaf=int(np.clip(len(y) // 500, 5, 100)),
        l2_regularization=10,
        max_features=0.3,
        categorical_features=np.arange(x.shape[1]) < categories,
        early_stopping=True,
        n_iter_no_change=15,
        random_state=0,
    )
    rates = _user_rates(dataset, len(y))
    x, valid_x = rates.fit_transform(x, y.astype(float)), rates.transform(valid_x)
    booster.fit(x, y, X_val=valid_x, y_val=valid_y)
    tables = (rates.transform(x) for x, _ in _held_out(batcher, dataset, split))
    return np.concatenate([booster.predict_proba(x)[:, 1] for x in tables])


def _user_rates(dataset: Dataset, rows: int) -> ColumnTransformer:
    """Where the last column is a user's code, puts in its place their rate in other folds."""
    rate = TargetEncoder(target_type="continuous", cv=KFold(min(5, rows)))
    kept, users = (slice(-1), [-1]) if dataset.encoder.schema.embeds_user else (slice(0, None), [])
    return make_column_transformer(("passthrough", kept), (rate, users))


def _first(tables: Iterable[_Table]) -> Iterator[_Table]:
    """As many as it takes to fill the room for rows."""
    room = _MAX_ROWS
    for x, y in tables:
        yield x, y
        if (room := room - len(y)) <= 0:
            return


def _held_out(batcher: Batcher, dataset: Dataset, split: str) -> Iterator[_Table]:
    for part in filter(len, dataset.held_out(split)):
        x, y = _table(batcher, batches(part, dataset.counters.final))
        order = part.rows.values["index"].argsort()
        yield x[order], y[order]


def _table(batcher: Batcher, parts: Iterable[Segments]) -> _Table:
    return _stacked((_columns(batcher, part), part.rows.values["label"]) for part in parts)


def _stacked(tables: Iterable[_Table]) -> _Table:
    x, y = zip(*tables, strict=True)
    return np.concatenate(x), np.concatenate(y)


def _columns(batcher: Batcher, segments: Segments) -> np.ndarray:
    """Rows as trees take them: the sparse features as categories, and then numbers."""
    categories, numbers = [], [batcher(segments).rows["signals"].numpy()]
    for field in batcher.fields[1:]:
        values = segments.rows.values[field.slot]
        if field.numbers:
            numbers.append(values)
        elif field.slot == "user":
            numbers.append(values[:, None])
        elif values.ndim == 1:  # codes run from the commonest id down
            categories.append(np.minimum(values, _CATEGORIES - 1)[:, None])
        else:
            common = np.arange(FIRST_ID, min(field.codes, FIRST_ID + _COMMON_VALUES))
            numbers.append((values[:, :, None] == common).any(axis=1))
    return np.concatenate([*categories, *numbers], axis=1, dtype=np.float32)
