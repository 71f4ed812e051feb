"""From a file of rows to the same rows, in their order, with a `score`."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from recsys_core.batch import passes, writing
from recsys_core.batch.crew import Crew, Scores
from recsys_core.batch.reading import Piece, set_aside
from recsys_core.data.files.locating import File, locate
from recsys_core.data.log import read_log
from recsys_core.data.names import folded
from recsys_core.data.requests import PREFIX, history_columns
from recsys_core.data.schema import Schema
from recsys_core.data.spreading import Spread
from recsys_core.errors import BadInput
from recsys_core.folders import DRAFT_SUFFIX
from recsys_core.predictor import Predictor
from recsys_core.recipe import Recipe

logger = logging.getLogger(__name__)

Observer = Callable[[int, int], None]
"""Is told how many rows are scored, and of how many."""


class Scored(BaseModel, frozen=True):
    output: Path
    rows: int
    written: int
    histories: str
    """Where they came from: `input` or `log`."""
    seconds: float


def score_file(
    predictor: Predictor,
    recipe: Recipe,
    source: str,
    target: Path,
    cache: Path,
    top_k: int | None = None,
    observe: Observer = lambda done, total: None,
    spread: Spread = map,
) -> Scored:
    """Score a file, folder, glob or URL. `cache` holds the parsed log and the work in hand."""
    schema, began = predictor.encoder.schema, time.monotonic()
    if top_k is not None and (top_k < 1 or not schema.user):
        raise BadInput("--top-k: give 1 or more, and a model whose recipe names data.user.")
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(DRAFT_SUFFIX, ".", cache) as folder:
        scratch = Path(folder)
        files = locate(source, scratch)
        _check_target(target, files, recipe)
        pieces = set_aside(files, recipe.data, schema, scratch)
        if top_k:  # a missing user column is refused before the long pass
            pieces[0].parsed(partial(passes.user_keys, schema=schema))

        crew = Crew(predictor, spread, scratch)
        if own := _bring_histories(pieces, schema):
            found = passes.with_own_histories(crew, pieces)
        else:
            logger.info("The input has no histories, so they are built from the log.")
            log = read_log(recipe, cache, like=schema, spread=spread)
            found = passes.with_logged_histories(crew, pieces, log)
        scores = _collect(found, _on_disk(pieces[-1].stop, float, scratch), observe)
        kept = _kept(pieces, schema, scores, top_k, scratch) if top_k else None
        _write(pieces, scores, kept, target)
        written = len(scores) if kept is None else np.count_nonzero(kept)
    histories, seconds = "input" if own else "log", time.monotonic() - began
    return Scored(
        output=target, rows=len(scores), written=written, histories=histories, seconds=seconds
    )


def _check_target(target: Path, files: Sequence[File], recipe: Recipe) -> None:
    writing.check_target(target)
    sources = filter(None, (recipe.data, recipe.data.items, recipe.data.users))
    taken = [*(file.path for file in files), *(Path(source.path) for source in sources)]
    place = target.resolve()
    if any(place.is_relative_to(p.resolve()) or place.match(str(p.resolve())) for p in taken):
        raise BadInput(
            f"--output: {target} is the input, or among the recipe's data. Choose another."
        )


def _bring_histories(pieces: Sequence[Piece], schema: Schema) -> bool:
    """A misspelt history counts too: it must get its error, and not the log's history."""
    ours = [folded(name) for name in history_columns(schema)]
    theirs = {folded(name) for piece in pieces for name in piece.layout.names}
    lists = (name for name in theirs if name.startswith(folded(PREFIX)))
    return schema.prepared or any(get_close_matches(name, ours, cutoff=0.8) for name in lists)


def _on_disk(rows: int, kind: type, scratch: Path) -> np.ndarray:
    """Zeros, one for each row, which the system may page out."""
    with TemporaryFile(dir=scratch) as file:
        return np.memmap(file, kind, "w+", shape=max(rows, 1))[:rows]


def _collect(found: Scores, scores: np.ndarray, observe: Observer) -> np.ndarray:
    done = 0
    for places, values in found:
        scores[places] = values
        observe(done := done + len(places), len(scores))
    return scores


def _kept(
    pieces: Sequence[Piece], schema: Schema, scores: np.ndarray, top_k: int, scratch: Path
) -> np.ndarray:
    kept = _on_disk(len(scores), bool, scratch)
    for places in passes.best_of_each_user(pieces, schema, scores, top_k, scratch):
        kept[places] = True
    return kept


def _write(
    pieces: Sequence[Piece], scores: np.ndarray, kept: np.ndarray | None, target: Path
) -> None:
    layout = writing.common_layout([piece.layout for piece in pieces])
    earlier = "score"
    while earlier in layout.names:  # the input's own `score` is kept, under another name
        earlier = f"input_{earlier}"
    columns = [*(earlier if name == "score" else name for name in layout.names), "score"]

    def tables() -> Iterator[pa.Table]:
        for piece in pieces:
            rows = slice(piece.start, piece.stop)
            cells = writing.conformed(piece.read(), layout).columns
            table = pa.table([*cells, pa.array(scores[rows])], names=columns)
            yield table if kept is None else table.filter(pa.array(kept[rows]))

    writing.write(tables(), target)
