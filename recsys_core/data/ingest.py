"""From a recipe to a dataset: a content-addressed folder that appears whole or not at all."""

import hashlib
import json
import logging
import os
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from recsys_core.data.arranging import Parts, arrange, of_split
from recsys_core.data.counters import Counters
from recsys_core.data.dataset import FORMAT, Dataset, Manifest
from recsys_core.data.fitting import fit_encoder
from recsys_core.data.histories import Horizon
from recsys_core.data.log import FORMAT as PARSED_FORMAT
from recsys_core.data.log import Log, data_digest, read_log
from recsys_core.data.negatives import HELD_OUT_DRAW, Sampler, collect_donors, with_negative_rows
from recsys_core.data.overview import Overview
from recsys_core.data.splitting import SPLITS, TEST, TRAIN, VALID
from recsys_core.data.storage import write_segments
from recsys_core.data.surveying import describe
from recsys_core.errors import BadInput
from recsys_core.folders import drafting
from recsys_core.recipe import Recipe

logger = logging.getLogger(__name__)


def dataset_key(recipe: Recipe, digest: str | None = None) -> str:
    """Names all that a dataset depends on: the input's bytes, the settings and the format."""
    sections = {"data", "features", "history", "split", "negatives", "vocabularies"}
    places: Any = {"data": {"path": True, "items": {"path"}, "users": {"path"}}}
    settings = recipe.model_dump(mode="json", include=sections, exclude=places)
    content = json.dumps([FORMAT, PARSED_FORMAT, digest or data_digest(recipe), settings])
    return hashlib.sha256(content.encode()).hexdigest()[:20]


def ingest(recipe: Recipe, root: Path) -> Dataset:
    """Build the recipe's dataset under `root`, or reuse it where nothing has changed."""
    datasets = root / "datasets"
    path = datasets / dataset_key(recipe)
    if not path.exists():
        log = read_log(recipe, root / "parsed")
        path = datasets / dataset_key(recipe, log.digest)  # the files may have just grown
        datasets.mkdir(parents=True, exist_ok=True)
        with FileLock(datasets / ".lock"):
            if not path.exists():
                with drafting(path) as draft:
                    _build(log, recipe, draft, path.name)
    os.utime(path)
    return Dataset.open(path)


def _build(log: Log, recipe: Recipe, folder: Path, key: str) -> None:
    parts, outside_window = arrange(log, recipe, folder / "events")
    overview = describe(log, recipe, parts, outside_window)
    logger.info("Encoding %s events of %s users", f"{overview.events:,}", f"{overview.users:,}")
    horizon = Horizon.of(recipe.history, log.schema, overview.history_events)
    encoder = fit_encoder(log, parts.only(TRAIN), horizon, recipe.vocabularies)
    encoder.save(folder / "encoder")
    training = map(encoder.encode_events, parts.only(TRAIN))
    counters = Counters.fit(training, len(encoder.items), by_time=overview.split_by == "time")
    counters.save(folder / "counters.safetensors")

    manifest = Manifest(
        key=key,
        data_digest=log.digest,
        overview=overview,
        negatives=None if log.schema.label else recipe.negatives,
        parts=parts.count,
        rows={},
    )
    rows = _write_splits(Dataset(folder, manifest), parts, recipe.history.group_size)
    _refuse_without_negatives(overview, rows)
    finished = manifest.model_copy(update={"rows": rows})
    (folder / "manifest.json").write_text(finished.model_dump_json(indent=1), "utf-8")


def _write_splits(dataset: Dataset, parts: Parts, group_size: int) -> dict[str, int]:
    encoder = dataset.encoder
    samplers = _write_donors(dataset, parts) if dataset.sampled else []
    counts: Counter[str] = Counter(dict.fromkeys(SPLITS, 0))
    for name in SPLITS:
        (dataset.path / name).mkdir()

    for part, events in enumerate(parts):
        training, ban = of_split(events, TRAIN), dataset.ban(events) if samplers else None
        segments = encoder.segments(training, encoder.pasts(training), group_size)
        write_segments(segments, dataset.parts("train").path(part))
        counts["train"] += len(training)
        if ban:
            donors = samplers[TRAIN].draw(segments.rows.values, ban, HELD_OUT_DRAW)
            counts["train"] += int((donors >= 0).sum())

        events = events.drop_columns("period")
        pasts = encoder.pasts(events)
        for split in (VALID, TEST):
            rows, name = _in_file_order(of_split(events, split)), SPLITS[split]
            if ban:
                rows = with_negative_rows(rows, encoder.schema, samplers[split], ban)
            dataset.parts(f"{name}-rows").write(part, rows)
            write_segments(encoder.segments(rows, pasts), dataset.parts(name).path(part))
            counts[name] += len(rows)
    return dict(counts)


def _write_donors(dataset: Dataset, parts: Parts) -> list[Sampler]:
    """Store the donors of training negatives, and return each split's sampler."""
    schema, negatives = dataset.encoder.schema, dataset.manifest.negatives
    assert negatives is not None
    events, by_time = dataset.overview.events, dataset.overview.split_by == "time"
    training = collect_donors(parts.only(TRAIN), schema, negatives.sampling, events)
    pq.write_table(training, dataset.path / "donors.parquet", compression="zstd")
    everything = collect_donors(parts, schema, negatives.sampling, events)
    held_out = [Sampler.of(everything, split, negatives, by_time) for split in (VALID, TEST)]
    return [dataset.sampler, *held_out]


def _refuse_without_negatives(overview: Overview, rows: dict[str, int]) -> None:
    for name, split in overview.splits.items():
        if 0 < split.positives == rows[name]:
            raise BadInput(
                f"No negative can be sampled for the {split.events:,} {name} events, because their "
                "users have taken every item. If the log says what was shown and not taken, "
                "set data.label."
            )


def _in_file_order(rows: pa.Table) -> pa.Table:
    return rows.sort_by("position") if "position" in rows.column_names else rows
