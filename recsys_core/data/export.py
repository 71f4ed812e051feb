"""One padded row per sample, with exact histories: the form that other libraries train on."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.data.arranging import of_split
from recsys_core.data.codecs import FIRST_ID, UNKNOWN, Vocabulary
from recsys_core.data.dataset import Dataset
from recsys_core.data.fitting import Tally
from recsys_core.data.hashing import whole
from recsys_core.data.negatives import with_negative_rows
from recsys_core.data.ragged import Arrays, Ragged
from recsys_core.data.segments import Segments
from recsys_core.data.splitting import SPLITS, TRAIN
from recsys_core.data.storage import pad, to_arrow
from recsys_core.folders import drafting
from recsys_core.recipe.data import Vocabularies

_PADDED_EVENTS_PER_GROUP = 1 << 22


def export(dataset: Dataset, folder: Path) -> None:
    """Write train.parquet, valid.parquet and test.parquet, with one fixed draw of negatives."""
    users = _users(dataset)
    with ExitStack() as stack:
        for split in SPLITS:
            draft = stack.enter_context(drafting(folder / f"{split}.parquet"))
            _write(dataset, split, users, draft)


def _write(dataset: Dataset, split: str, users: Vocabulary, path: Path) -> None:
    step = _PADDED_EVENTS_PER_GROUP // dataset.encoder.horizon.lengths[0]
    parts = dataset.held_out(split)
    if split == "train":
        parts = (_exact_training(dataset, events) for events in dataset.parts("events"))
    with ExitStack() as stack:
        writer = None
        for segments in parts:
            order = segments.rows.values["index"].argsort()
            for start in range(0, max(1, len(order)), step):
                table = _flat(dataset, segments, order[start : start + step], users)
                writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema))
                writer.write_table(table)


def _exact_training(dataset: Dataset, events: pa.Table) -> Segments:
    rows = training = of_split(events, TRAIN)
    if dataset.sampled:
        rows = with_negative_rows(
            rows, dataset.encoder.schema, dataset.sampler, dataset.ban(events)
        )
    return dataset.encoder.segments(rows, dataset.encoder.pasts(training))


def _flat(dataset: Dataset, segments: Segments, chosen: np.ndarray, users: Vocabulary) -> pa.Table:
    rows, history = segments.rows.values, segments.histories[0]
    starts, lengths = (values[chosen] for values in segments.spans(0))
    past = Ragged.gather(_ids(dataset, history.values), starts, lengths)
    columns = {"user": users.codes(rows["user_key"][chosen])}
    columns |= {name: codes[chosen] for name, codes in _ids(dataset, rows).items()}
    columns |= {f"hist_{n}": v for n, v in pad(past, dataset.encoder.horizon.lengths[0]).items()}
    columns |= {"hist_len": lengths, "label": rows["label"][chosen]}
    return pa.table({name: to_arrow(values) for name, values in columns.items()})


def _ids(dataset: Dataset, events: Arrays) -> Arrays:
    """The item, and as its category the first value of the first item feature that holds ids."""
    codecs, items = dataset.encoder.codecs, events["item"]
    slots = [s for s in dataset.encoder.schema.slots("item") if isinstance(codecs[s], Vocabulary)]
    if not slots or slots[0] not in events:
        return {"item": items, "category": np.full_like(items, UNKNOWN if slots else FIRST_ID)}
    codes = events[slots[0]]
    return {
        "item": items,
        "category": np.maximum(codes if codes.ndim == 1 else codes[:, 0], UNKNOWN),
    }


def _users(dataset: Dataset) -> Vocabulary:
    tally = Tally()
    if dataset.encoder.schema.user:
        for events in dataset.parts("events").only(TRAIN):
            tally.add(whole(events["user"]))
    return tally.fit(Vocabularies())
