"""A retrain's report: one HTML file that needs nothing else, and its pictures beside it."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib import style

from recsys_core.assessment import Assessment
from recsys_core.card import Fit
from recsys_core.data.overview import Overview
from recsys_core.folders import drafting
from recsys_core.outcome import Outcome
from recsys_core.predictor import Predictor
from recsys_core.report import PAGE, drift, notes, plots, slices
from recsys_core.report.attention import examples
from recsys_core.report.comparison import RESAMPLES, compare
from recsys_core.report.rows import Rows, read_rows
from recsys_core.report.swapping import swap

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("recsys_core.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"cell": notes.cell, "count": "{:,}".format}
_TEMPLATES.tests["known"] = pd.notna


@dataclass(frozen=True)
class Rival:
    """The champion that the gate compared with."""

    version: int
    overview: Overview


def write_report(
    assessment: Assessment,
    outcome: Outcome,
    fits: Mapping[str, Fit],
    rival: Rival | None,
) -> Path:
    """Write it into the folder of a retrain that the gate has decided on."""
    dataset = assessment.dataset
    rows, fair = read_rows(assessment, outcome, rival.version if rival else None)
    predictions = pd.read_parquet(assessment.predictions(outcome.best))
    cuts = {
        "history_length": slices.by_history_length(rows, predictions["hist_len"].to_numpy()),
        "novelty": slices.by_novelty(rows, dataset, assessment.split),
    }
    with style.context(["default", plots.STYLE]):
        pictures = _pictures(assessment, rows, fits, cuts)
    for name, picture in pictures.items():
        _write(assessment.folder / f"{name}.png", picture)
    page = _TEMPLATES.get_template("report.html.j2").render(
        _words(assessment, outcome)
        | _figures(assessment, rows, fair)
        | _histories(assessment, rows, fits[outcome.best], predictions),
        rival=rival,
        cuts=cuts,
        fewest=slices.FEWEST,
        pictures={name: b64encode(picture).decode() for name, picture in pictures.items()},
        logs=drift.side_by_side(dataset.overview, rival.overview if rival else None),
    )
    return _write(assessment.folder / PAGE, page.encode())


def _words(assessment: Assessment, outcome: Outcome) -> dict[str, Any]:
    return {
        "outcome": outcome,
        "written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "cautions": notes.cautions(outcome),
        "facts": notes.facts(outcome),
        "split": "test" if assessment.split == "test" else "validation",
    }


def _figures(assessment: Assessment, rows: Rows, fair: Rows | None) -> dict[str, Any]:
    recipe = assessment.recipe
    base = next((model.name for model in recipe.models if model.kind == "pooling"), None)
    return {
        "comparison": compare(rows, base, recipe.gate.confidence),
        "duel": compare(fair, None, recipe.gate.confidence) if fair else None,
        "confidence": f"{recipe.gate.confidence * 100:g}%",
        "resamples": RESAMPLES,
        "colours": plots.colours([*rows.contenders, *(fair.contenders[1:] if fair else [])]),
    }


def _histories(
    assessment: Assessment, rows: Rows, best: Fit, predictions: pd.DataFrame
) -> dict[str, Any]:
    predictor, confidence = Predictor.load(best.model_path), assessment.recipe.gate.confidence
    return {
        "swap": swap(predictor.scorer, assessment.dataset, assessment.split, rows, confidence),
        "examples": examples(predictor, assessment.dataset, assessment.split, predictions),
    }


def _pictures(
    assessment: Assessment, rows: Rows, fits: Mapping[str, Fit], cuts: dict[str, list[slices.Slice]]
) -> dict[str, bytes]:
    pictures = {
        "roc": plots.roc(rows),
        "calibration": plots.calibration(rows),
        "valid_auc": plots.learning(fits, "valid_auc", "validation AUC"),
        "train_loss": plots.learning(fits, "train_loss", "training loss"),
    }
    labels = {"history_length": "events in the history", "novelty": ""}
    pictures |= {
        name: plots.sliced(cut, rows.contenders, labels[name]) for name, cut in cuts.items()
    }
    if timeline := drift.timeline(assessment.dataset):
        pictures["volume"] = plots.volume(timeline, assessment.dataset.overview)
        if not assessment.dataset.sampled:
            pictures["label_rate"] = plots.label_rate(timeline, assessment.dataset.overview)
    return pictures


def _write(path: Path, content: bytes) -> Path:
    with drafting(path) as draft:
        draft.write_bytes(content)
    return path
