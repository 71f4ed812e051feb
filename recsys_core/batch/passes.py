"""The passes over the input's pieces. None holds more than one part's worth of users."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.batch.reading import Piece
from recsys_core.data.arranging import EVENTS_PER_PART
from recsys_core.data.events import gather, partition, scatter, with_columns
from recsys_core.data.hashing import hash_column
from recsys_core.data.log import Log
from recsys_core.data.parsing import parse_columns
from recsys_core.data.ragged import positions, run_starts
from recsys_core.data.requests import parse_rows
from recsys_core.data.schema import Schema
from recsys_core.predictor import Predictor

Scores = Iterator[tuple[np.ndarray, np.ndarray]]
"""Some rows' places in the input, and their scores."""


def with_own_histories(predictor: Predictor, pieces: Sequence[Piece]) -> Scores:
    for piece in pieces:
        yield np.arange(piece.start, piece.stop), piece.parsed(predictor.scores)


def with_logged_histories(
    predictor: Predictor, pieces: Sequence[Piece], log: Log, scratch: Path
) -> Scores:
    encoder, card, step = predictor.encoder, predictor.card, predictor.rows_per_slice
    parts = _parts(sum(pq.read_metadata(path).num_rows for path in log.files))
    parse = partial(parse_rows, schema=encoder.schema)
    paths = _scattered(pieces, encoder.schema, parse, parts, scratch)
    # Events that `data.window` kept from training stay out of histories here too.
    since = card.overview.first_time if card.recipe["data"].get("window") else None
    for path, events in zip(paths, partition(log, parts, scratch, since), strict=True):
        pasts = encoder.pasts(events)
        for rows in _by_user(path):
            for start in range(0, len(rows), step):
                some = rows.slice(start, step)
                scores = predictor.scorer.scores(encoder.segments(some, pasts))
                yield some["position"].to_numpy(), scores


def best_of_each_user(
    pieces: Sequence[Piece], schema: Schema, scores: np.ndarray, top_k: int, scratch: Path
) -> Iterator[np.ndarray]:
    """The places of each user's highest scores. Of equal ones, the earlier rows win."""
    paths = _scattered(pieces, schema, lambda raw: pa.table({}), _parts(len(scores)), scratch)
    for rows in gather(paths):
        users, places = rows["user_key"].to_numpy(), rows["position"].to_numpy()
        order = np.lexsort([places, -scores[places], users])
        ranks = positions(np.diff(run_starts(users[order]), append=len(order)))
        yield places[order[ranks < top_k]]


def user_keys(raw: pa.Table, schema: Schema) -> np.ndarray:
    return hash_column(parse_columns(raw, schema, ["user"])["user"])


def _scattered(
    pieces: Sequence[Piece],
    schema: Schema,
    parse: Callable[[pa.Table], pa.Table],
    parts: int,
    scratch: Path,
) -> list[Path]:
    def keyed(start: int, raw: pa.Table) -> pa.Table:
        keys = {"user_key": user_keys(raw, schema), "position": start + np.arange(len(raw))}
        return with_columns(parse(raw), keys)

    tables = (piece.parsed(partial(keyed, piece.start)) for piece in pieces)
    return scatter(tables, parts, Path(mkdtemp(dir=scratch)))


def _by_user(path: Path) -> Iterator[pa.Table]:
    """A part's rows in large runs, each sorted so that rows which share a history lie together."""
    with pa.ipc.open_stream(path) as reader:
        while True:
            batches, rows = [], 0
            for batch in reader:
                batches.append(batch)
                if (rows := rows + len(batch)) >= EVENTS_PER_PART:
                    break
            if not rows:
                return
            order = [("user_key", "ascending"), ("time", "ascending")]
            yield pa.Table.from_batches(batches).sort_by(order).combine_chunks()


def _parts(rows: int) -> int:
    return max(1, math.ceil(rows / EVENTS_PER_PART))
