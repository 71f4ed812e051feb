"""The passes over the input's pieces. None holds more than one part's worth of users."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.batch.crew import Crew, Scores
from recsys_core.batch.reading import Piece
from recsys_core.data.arranging import EVENTS_PER_PART
from recsys_core.data.events import Scattered, scatter_log, with_columns
from recsys_core.data.hashing import hash_column
from recsys_core.data.log import Log
from recsys_core.data.parsing import parse_columns
from recsys_core.data.ragged import positions, run_starts
from recsys_core.data.requests import parse_rows
from recsys_core.data.schema import Schema
from recsys_core.data.spilling import Spill
from recsys_core.predictor import Predictor


def with_own_histories(crew: Crew, pieces: Sequence[Piece]) -> Scores:
    return crew.scores(_of_piece, pieces)


def with_logged_histories(crew: Crew, pieces: Sequence[Piece], log: Log) -> Scores:
    schema, card = crew.predictor.encoder.schema, crew.predictor.card
    parts = _parts(max(pieces[-1].stop, sum(pq.read_metadata(p).num_rows for p in log.files)))
    rows = Spill(crew.scratch / "rows", len(pieces), parts)
    parse = partial(parse_rows, schema=schema)
    list(crew.spread(partial(_scatter_rows, rows, schema, parse), enumerate(pieces)))
    # Events that `data.window` kept from training stay out of histories here too.
    since = card.overview.first_time if card.recipe["data"].get("window") else None
    events = scatter_log(log, parts, crew.scratch / "events", since, crew.spread)
    return crew.scores(partial(_of_part, rows, events), range(parts))


def best_of_each_user(
    pieces: Sequence[Piece], schema: Schema, scores: np.ndarray, top_k: int, scratch: Path
) -> Iterator[np.ndarray]:
    """The places of each user's highest scores. Of equal ones, the earlier rows win."""
    spill = Spill(scratch / "users", len(pieces), _parts(len(scores)))
    for numbered in enumerate(pieces):
        _scatter_rows(spill, schema, lambda raw: pa.table({}), numbered)
    for rows in map(spill.read, range(spill.parts)):
        users, places = rows["user_key"].to_numpy(), rows["position"].to_numpy()
        order = np.lexsort([places, -scores[places], users])
        ranks = positions(np.diff(run_starts(users[order]), append=len(order)))
        yield places[order[ranks < top_k]]


def user_keys(raw: pa.Table, schema: Schema) -> np.ndarray:
    return hash_column(parse_columns(raw, schema, ["user"])["user"])


def _of_piece(predictor: Predictor, piece: Piece) -> Scores:
    yield np.arange(piece.start, piece.stop), piece.parsed(predictor.scores)


def _of_part(spill: Spill, events: Scattered, predictor: Predictor, part: int) -> Scores:
    encoder, step = predictor.encoder, predictor.rows_per_slice
    pasts = encoder.pasts(events.part(part))
    for rows in _by_user(spill.batches(part)):
        for start in range(0, len(rows), step):
            some = rows.slice(start, step)
            yield (
                some["position"].to_numpy(),
                predictor.scorer.scores(encoder.segments(some, pasts)),
            )


def _scatter_rows(
    spill: Spill, schema: Schema, parse: Callable[[pa.Table], pa.Table], numbered: tuple[int, Piece]
) -> None:
    number, piece = numbered

    def keyed(raw: pa.Table) -> pa.Table:
        keys = {"user_key": user_keys(raw, schema), "position": np.arange(piece.start, piece.stop)}
        return with_columns(parse(raw), keys)

    spill.write(number, piece.parsed(keyed))


def _by_user(remaining: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """A part's rows in large runs, each sorted so that rows which share a history lie together."""
    while True:
        batches, rows = [], 0
        for batch in remaining:
            batches.append(batch)
            if (rows := rows + len(batch)) >= EVENTS_PER_PART:
                break
        if not rows:
            return
        order = [("user_key", "ascending"), ("time", "ascending")]
        yield pa.Table.from_batches(batches).sort_by(order).combine_chunks()


def _parts(rows: int) -> int:
    return max(1, math.ceil(rows / EVENTS_PER_PART))
