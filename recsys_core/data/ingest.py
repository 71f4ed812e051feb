"""From a recipe to a dataset: a content-addressed folder that appears whole or not at all."""

import hashlib
import json
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from recsys_core.data.arranging import Parts, arrange
from recsys_core.data.counters import Counters
from recsys_core.data.dataset import FORMAT, Dataset, Manifest
from recsys_core.data.encoder import Encoder
from recsys_core.data.fitting import fit_encoder
from recsys_core.data.histories import Horizon
from recsys_core.data.log import FORMAT as PARSED_FORMAT
from recsys_core.data.log import Log, data_digest, read_log
from recsys_core.data.overview import Overview
from recsys_core.data.splitting import TRAIN
from recsys_core.data.spreading import Spread
from recsys_core.data.surveying import describe
from recsys_core.data.writing import write_splits
from recsys_core.errors import BadInput
from recsys_core.folders import drafting
from recsys_core.memory import reuse_memory
from recsys_core.recipe import Recipe

logger = logging.getLogger(__name__)


def dataset_key(recipe: Recipe, digest: str | None = None) -> str:
    """Names all that a dataset depends on: the input's bytes, the settings and the format."""
    sections = {"data", "features", "history", "split", "negatives", "vocabularies"}
    places: Any = {"data": {"path": True, "items": {"path"}, "users": {"path"}}}
    settings = recipe.model_dump(mode="json", include=sections, exclude=places)
    content = json.dumps([FORMAT, PARSED_FORMAT, digest or data_digest(recipe), settings])
    return hashlib.sha256(content.encode()).hexdigest()[:20]


def ingest(recipe: Recipe, root: Path, spread: Spread = map) -> Dataset:
    """Build the recipe's dataset under `root`, or reuse it where nothing has changed."""
    datasets = root / "datasets"
    path = datasets / dataset_key(recipe)
    if not path.exists():
        reuse_memory()
        log = read_log(recipe, root / "parsed", spread=spread)
        path = datasets / dataset_key(recipe, log.digest)  # the files may have just grown
        datasets.mkdir(parents=True, exist_ok=True)
        with FileLock(datasets / ".lock"):
            if not path.exists():
                with drafting(path) as draft:
                    _build(log, recipe, draft, path.name, spread)
    os.utime(path)
    return Dataset.open(path)


def _build(log: Log, recipe: Recipe, folder: Path, key: str, spread: Spread) -> None:
    parts, outside_window = arrange(log, recipe, folder / "events", spread)
    overview = describe(log, recipe, parts, outside_window, spread)
    logger.info("Encoding %s events of %s users", f"{overview.events:,}", f"{overview.users:,}")
    horizon = Horizon.of(recipe.history, log.schema, overview.history_events)
    encoder = fit_encoder(log, parts, horizon, recipe.vocabularies)
    encoder.save(folder / "encoder")
    _fit_counters(encoder, parts, overview).save(folder / "counters.safetensors")

    manifest = Manifest(
        key=key,
        data_digest=log.digest,
        overview=overview,
        negatives=None if log.schema.label else recipe.negatives,
        parts=parts.count,
        rows={},
    )
    rows = write_splits(Dataset(folder, manifest), recipe.history.group_size, spread)
    _refuse_without_negatives(overview, rows)
    finished = manifest.model_copy(update={"rows": rows})
    (folder / "manifest.json").write_text(finished.model_dump_json(indent=1), "utf-8")


def _fit_counters(encoder: Encoder, parts: Parts, overview: Overview) -> Counters:
    training = parts.only(TRAIN, "item_key", "label", "outcome", "period")
    encoded = map(replace(encoder, tables={}).encode_events, training)  # no feature is counted
    return Counters.fit(encoded, len(encoder.items), by_time=overview.split_by == "time")


def _refuse_without_negatives(overview: Overview, rows: dict[str, int]) -> None:
    for name, split in overview.splits.items():
        if 0 < split.positives == rows[name]:
            raise BadInput(
                f"No negative can be sampled for the {split.events:,} {name} events, because their "
                "users have taken every item. If the log says what was shown and not taken, "
                "set data.label."
            )
