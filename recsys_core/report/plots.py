"""The report's pictures, which MLflow shows too. No text from the data goes into one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from recsys_core.card import Fit
from recsys_core.data.overview import Overview
from recsys_core.metrics import calibration_bins
from recsys_core.recipe.section import SECOND
from recsys_core.report.drift import Timeline
from recsys_core.report.rows import Contender, Rows
from recsys_core.report.slices import Slice

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.columnspacing": 1.4,
    "lines.markersize": 4,
    "date.converter": "concise",
}
_WIDTH, _HEIGHT, _DPI = 5.0, 3.4, 150
_MODELS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#7b3294"
_BASELINES = "#b4b9c0", "#5c636b"
_CHAMPION = "#e0a100"
_GUIDE: dict[str, Any] = {"color": "#1c2127", "linewidth": 0.9, "linestyle": ":"}
_ROC_POINTS = 300


def colours(contenders: Iterable[Contender]) -> dict[str, str]:
    models = cycle(_MODELS)
    pools = {"baseline": cycle(_BASELINES), "champion": cycle([_CHAMPION])}
    return {c.name: next(pools.get(c.role, models)) for c in contenders}


def roc(rows: Rows) -> bytes:
    axes = _axes("false positive rate", "true positive rate")
    axes.plot([0, 1], [0, 1], **_GUIDE)
    for contender, colour in zip(rows.contenders, colours(rows.contenders).values(), strict=True):
        points, layer = roc_points(rows.labels, contender.scores), 2 + (contender.role == "best")
        axes.plot(*points, color=colour, label=contender.name, zorder=layer)
    return _png(axes)


def roc_points(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[2, points]: the shares of negatives and of positives at or above falling thresholds."""
    thresholds = np.quantile(scores, np.linspace(1, 0, _ROC_POINTS), method="nearest")
    classes = (np.sort(scores[labels == label]) for label in (0, 1))
    shares = [1 - ranked.searchsorted(thresholds) / len(ranked) for ranked in classes]
    return np.pad(shares, ((0, 0), (1, 0)))


def calibration(rows: Rows) -> bytes:
    axes = _axes("mean score, in tenths of the rows", "share of positives")
    for contender, colour in zip(rows.contenders, colours(rows.contenders).values(), strict=True):
        bins = np.unique(calibration_bins(contender.scores), return_inverse=True)[1]
        means = [
            np.bincount(bins, of) / np.bincount(bins) for of in (contender.scores, rows.labels)
        ]
        axes.plot(*means, "o-", color=colour, label=contender.name)
    axes.axline((rows.labels.mean(),) * 2, slope=1, **_GUIDE)
    return _png(axes)


def learning(fits: Mapping[str, Fit], figure: str, label: str) -> bytes:
    """One figure of `Point` by epoch. A ring marks the epoch that was kept."""
    axes = _axes("epoch", label)
    for (name, fit), colour in zip(fits.items(), cycle(_MODELS), strict=False):
        values = [getattr(point, figure) for point in fit.curve]
        axes.plot([point.epoch for point in fit.curve], values, "o-", color=colour, label=name)
        axes.plot(fit.best_epoch, getattr(fit.best, figure), "o", ms=11, mfc="none", color=colour)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return _png(axes)


def sliced(slices: Sequence[Slice], contenders: Sequence[Contender], label: str) -> bytes:
    axes = _axes(label, "AUC")
    places, aucs = np.arange(len(slices)), np.array([piece.aucs for piece in slices])
    for number, (name, colour) in enumerate(colours(contenders).items()):
        shift = 0.6 * ((number + 0.5) / len(contenders) - 0.5)
        axes.plot(places + shift, aucs[:, number], "o", markersize=6, color=colour, label=name)
    names = [f"{piece.name}\nn={piece.rows:,}".replace(" ", "\n") for piece in slices]
    axes.set_xticks(places, names, fontsize=8)
    axes.set_xticks(places + 0.5, minor=True)
    axes.set_xlim(-0.5, len(slices) - 0.5)
    axes.tick_params(axis="x", which="both", length=0)
    axes.grid(False, "major", axis="x")
    axes.grid(True, "minor", axis="x")
    return _png(axes)


def volume(timeline: Timeline, overview: Overview) -> bytes:
    return _png(_over_time(timeline, overview, timeline.events, "events"))


def label_rate(timeline: Timeline, overview: Overview) -> bytes:
    rates = timeline.positives / np.where(timeline.events, timeline.events, np.nan)
    axes = _over_time(timeline, overview, rates, "share of positives")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _png(axes)


def _over_time(timeline: Timeline, overview: Overview, values: np.ndarray, label: str) -> Axes:
    ordinal = overview.clock is not None and overview.clock.ordinal

    def moments(times: Any) -> np.ndarray:
        return np.asarray(times) / SECOND if ordinal else np.asarray(times, np.int64).view("M8[us]")

    axes = _axes(f"{'step' if ordinal else 'UTC'}, in {len(values)} equal periods", label)
    axes.stairs(
        values, moments(timeline.edges), color=_MODELS[0], lw=1.5, baseline=None, label="log"
    )
    for name, colour in ("valid", "#e0a100"), ("test", "#009e73"):
        if overview.split_by == "time" and (split := overview.splits[name]).events:
            period = moments([split.first_time, split.last_time])
            axes.axvspan(*period, color=colour, alpha=0.18, lw=0, label=f"{name} rows")
    axes.set_ylim(0, np.nanmax(values) * 1.15)
    return axes


def _axes(x: str, y: str) -> Axes:
    return Figure(figsize=(_WIDTH, _HEIGHT), dpi=_DPI).add_subplot(xlabel=x, ylabel=y)


def _png(axes: Axes) -> bytes:
    """With fixed margins, since a layout engine would draw everything twice."""
    figure = axes.get_figure(root=True)
    assert figure
    legend = axes.legend(loc="lower left", bbox_to_anchor=(-0.16, 1), ncols=3, borderaxespad=0.3)
    top = 0.96 - 0.055 * math.ceil(len(legend.get_texts()) / 3)
    figure.subplots_adjust(left=0.15, right=0.97, bottom=0.16, top=max(top, 0.5))
    FigureCanvasAgg(figure).print_png(picture := BytesIO(), metadata={"Software": None})
    return picture.getvalue()
