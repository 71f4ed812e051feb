"""Whether tonight's log is fit to train on, judged against the one that the champion saw."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recsys_core.data.names import position
from recsys_core.data.overview import Overview
from recsys_core.data.times import format_time
from recsys_core.errors import BadInput
from recsys_core.recipe.operations import Gate
from recsys_core.recipe.section import microseconds

NOTABLE = 0.1
"""A loss of events, a relative change of label rate or a share of new items worth a mention."""


class Finding(NamedTuple):
    text: str
    fatal: bool = False
    key: str | None = None
    """The key of `gate` that sets its threshold."""


def check(
    now: Overview, then: Overview, needed: Sequence[str], unknown_items: float, gate: Gate
) -> list[str]:
    """Refuse a log that is plainly broken, and return notes on milder drift.

    `needed` are the columns that the champion reads, and `unknown_items` is the share of the test
    items that it has no vector for.
    """
    findings = [
        *_columns(now, then, needed),
        *_volume(now, then, gate),
        *_labels(now, then, gate),
        *_time(now, then, gate),
        *_items(unknown_items, gate),
    ]
    if faults := [f"{f.text} (gate.{f.key})" if f.key else f.text for f in findings if f.fatal]:
        raise BadInput(
            f"data.path: the log looks broken: {'; '.join(faults)}. Repair it or, if the change is "
            "meant, run once with --set gate.ignore_champion=true."
        )
    return [finding.text for finding in findings]


def _columns(now: Overview, then: Overview, needed: Sequence[str]) -> Iterator[Finding]:
    for name in then.columns:
        if position(name, now.columns) is not None:
            continue
        if position(name, needed) is None:
            yield Finding(f"the unused column {name!r} is gone")
        else:
            yield Finding(f"the column {name!r}, which the champion needs, is gone", fatal=True)


def _volume(now: Overview, then: Overview, gate: Gate) -> Iterator[Finding]:
    broken = now.events < gate.min_volume * then.events
    if broken or now.events < (1 - NOTABLE) * then.events:
        text = f"the number of events fell from {then.events:,} to {now.events:,}"
        yield Finding(text, broken, "min_volume")
    if _dropped(now) > _dropped(then) + NOTABLE:
        yield Finding(f"dropped rows rose from {_dropped(then):.0%} to {_dropped(now):.0%}")


def _labels(now: Overview, then: Overview, gate: Gate) -> Iterator[Finding]:
    if not (now.label_rate and then.label_rate):
        return
    factor = max(now.label_rate / then.label_rate, then.label_rate / now.label_rate)
    broken = factor >= gate.label_rate_factor
    if broken or factor > 1 + NOTABLE:
        text = f"the label rate went from {then.label_rate:.2%} to {now.label_rate:.2%}"
        yield Finding(text, broken, "label_rate_factor")
    test = now.splits["test"]
    if test.events and abs((rate := test.positives / test.events) / now.label_rate - 1) > 0.5:
        yield Finding(f"the test rows' label rate is {rate:.2%}, the log's {now.label_rate:.2%}")


def _time(now: Overview, then: Overview, gate: Gate) -> Iterator[Finding]:
    if now.last_time is None or then.last_time is None or not (now.clock and then.clock):
        return
    if (rewind := then.last_time - now.last_time) > 0:
        ends = format_time(then.last_time, then.clock), format_time(now.last_time, now.clock)
        text = "time runs backwards: the newest event was at {}, and is now at {}".format(*ends)
        yield Finding(text, rewind > microseconds(gate.max_rewind), "max_rewind")


def _items(unknown: float, gate: Gate) -> Iterator[Finding]:
    broken = unknown > gate.max_unknown_items
    if broken or unknown > NOTABLE:
        text = f"{unknown:.0%} of the test rows have an item that is unknown to the champion"
        yield Finding(text, broken, "max_unknown_items")


def _dropped(log: Overview) -> float:
    dropped = sum(log.dropped.values())
    return dropped / (dropped + log.events)
