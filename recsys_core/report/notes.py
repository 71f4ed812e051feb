"""An outcome in plain words, for the report, the terminal and Prefect alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every command imports this module, and most never need pandas
    from recsys_core.outcome import Results


def cautions(results: Results) -> list[str]:
    """What could make one misread the figures, the gravest first."""
    notes = [_lost_to_baseline(results)]
    if not results.dataset.rows["test"]:
        notes.append("There are no test rows. Validation picked the epoch, so its figures flatter.")
    if results.dataset.sampled:
        notes.append(
            "Negatives were sampled, so scores only rank. They are not click probabilities, and "
            "the figures compare only under the same sampling."
        )
    return [*filter(None, notes), *(f"Drift: {note}." for note in results.drift)]


def facts(results: Results) -> list[tuple[str, str]]:
    """Headings and texts on the data."""
    dataset = results.dataset
    rows = ", ".join(f"{count:,} {split}" for split, count in dataset.rows.items())
    dropped = ", ".join(f"{count:,} ({why})" for why, count in dataset.dropped.items() if count)
    lines = [("Rows", rows), ("Dropped", dropped or "none")]
    lines.append(("Histories", f"hold {dataset.history_events} events"))
    if dataset.untrained_seconds is not None:
        lines.append(
            ("Training data", f"ends {span(dataset.untrained_seconds)} before the log does")
        )
    return lines


def scoreboard(results: Results) -> list[list[object]]:
    """A row of headings, then each model and each baseline."""
    rows: list[list[object]] = [["", "valid AUC", "test AUC", "test GAUC", "log loss", "samples/s"]]
    for name, model in results.models.items():
        figures = [model.valid_auc, model.test_auc, model.test_gauc, model.test_logloss]
        rows.append([name, *figures, f"{model.train_samples_per_s:,.0f}"])
    for name, baseline in results.baselines.items():
        figures = [baseline.valid_auc, baseline.test_auc, baseline.test_gauc, baseline.test_logloss]
        rows.append([f"{name} baseline", *figures, None])
    return rows


def cell(value: object) -> str:
    """A figure as every table shows it. One that is missing or undefined is a dash."""
    if value is None or value != value:
        return "-"
    return f"{value:.4f}" if isinstance(value, float) else str(value)


def span(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _lost_to_baseline(results: Results) -> str | None:
    split = "test" if results.dataset.rows["test"] else "valid"
    ours = getattr(results.models[results.best], f"{split}_auc") or 0
    theirs, name = max((getattr(b, f"{split}_auc") or 0, n) for n, b in results.baselines.items())
    if theirs <= ours:
        return None
    return f"The {name} baseline beats {results.best}: {split} AUC {theirs:.4f} against {ours:.4f}."
