"""The table that ends `recsys run`."""

from flows.cli.terminal import span, table
from recsys_core.outcome import Outcome


def summary(outcome: Outcome, demo: bool) -> str:
    parts = [_figures(outcome), "\n".join(_notes(outcome, demo)), outcome.headline]
    following = "recsys up" if demo else f"recsys status {outcome.name}"
    return "\n" + "\n\n".join(filter(None, [*parts, f"Next: {following}"]))


def _figures(outcome: Outcome) -> str:
    rows: list[list[object]] = [["", "valid AUC", "test AUC", "test GAUC", "log loss", "samples/s"]]
    for name, model in outcome.models.items():
        figures = [model.valid_auc, model.test_auc, model.test_gauc, model.test_logloss]
        rows.append([name, *figures, f"{model.train_samples_per_s:,.0f}"])
    for name, baseline in outcome.baselines.items():
        rows.append([name, baseline.valid_auc, baseline.test_auc, baseline.test_gauc, None, None])
    return table(rows)


def _notes(outcome: Outcome, demo: bool) -> list[str]:
    dataset = outcome.dataset
    rows = ", ".join(f"{count:,} {split}" for split, count in dataset.rows.items())
    notes = [f"Rows: {rows}. Histories hold {dataset.history_events} events."]
    if dataset.untrained_seconds is not None:
        notes.append(f"The training data ends {span(dataset.untrained_seconds)} before the log.")
    if dataset.sampled:
        notes.append("Negatives were sampled, so scores rank and are not click probabilities.")
    if demo:
        notes.append("The data is simulated. For your own: recsys init PATH > recipe.yaml")
    return notes
