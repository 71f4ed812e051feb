"""What ingestion should make of a log, worked out one row at a time. A row is a plain dict."""

import math
from collections import Counter


def earlier(log, row, delay=0, belongs=lambda event: True):
    """All that the row may know of its user, oldest first. Events of one time are in any order."""
    known = [
        event
        for event in log
        if event["user"] == row["user"]
        and event["time"] < row["time"]
        and row["time"] - event["time"] >= delay
        and belongs(event)
    ]
    return sorted(known, key=lambda event: event["time"])


def is_newest(history, events):
    """Whether `history` is a tail of `events` under some order of ties. Both hold (time, ...)."""
    tail = events[len(events) - len(history) :]
    same_times = [event[0] for event in history] == [event[0] for event in tail]
    return same_times and not Counter(history) - Counter(events)


def split_by_time(log, valid, test):
    """The newest `test` events, the `valid` before those, and the rest. Ties go to the newer."""
    splits, rest = {}, sorted(log, key=lambda event: event["time"])
    for name, count in ("test", test), ("valid", valid):
        splits[name] = [e for e in rest if count and e["time"] >= rest[-count]["time"]]
        rest = rest[: len(rest) - len(splits[name])]
    return splits | {"train": rest}


def split_by_rows(log, valid, test):
    first, second = len(log) - valid - test, len(log) - test
    return {"train": log[:first], "valid": log[first:second], "test": log[second:]}


def codes(values, min_count=1):
    """The commonest id is 2, the next is 3, and so on. Ties go by the alphabet."""
    counts = Counter(value for value in values if value is not None)
    kept = sorted((-count, value) for value, count in counts.items() if count >= min_count)
    return {value: code for code, (_, value) in enumerate(kept, start=2)}


def shown_and_rate(labels, overall):
    """An item's first and third counter, from the labels that may be counted."""
    rate = (sum(labels) + 5 * overall) / (len(labels) + 5)
    spread = max(math.sqrt(overall * (1 - overall)), 0.05)
    return math.log(1 + len(labels)) / 3, (rate - overall) / spread
