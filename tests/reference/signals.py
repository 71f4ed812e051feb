"""The signals of one row and one history, by plain loops."""

import math


def recency(row, history):
    """For each event: how far back by position and by time, then how near by each."""
    found = []
    for place, event in enumerate(history):
        back, age = len(history) - 1 - place, _age(row, event)
        far = [math.log(1 + back) / 2 - 1, math.log(1 + age) / 6 - 2]
        found.append([*far, math.exp(-back / 5), 1800 / (1800 + age)])
    return found


def matches(row, history, slots):
    """For each event: whether it is the row's item, then how far each feature's ids overlap."""
    return [
        [event["item_key"] == row["item_key"], *(_overlap(row[s], event[s]) for s in slots)]
        for event in history
    ]


def traits(event, labels, counters):
    found = []
    if labels:
        liked, value = 1 if event["label"] else -1, event["value"]
        found += [liked, value, value**2]
    if counters:
        shown, lately, rate, usual = event["counters"]
        found += [shown, lately, rate, usual]
    if labels and counters:
        found += [2 * value * usual, 4 * usual**2, value * (shown - 0.7)]
        found += [(value - usual) * shown, (liked - rate) * shown]
    return found


def summaries(row, history, slots, labels, counters):
    values = [traits(event, labels, counters) for event in history]
    near, match = recency(row, history), matches(row, history, slots)
    width, kinds = len(traits(row, labels, counters)), range(1 + len(slots))
    everything, matching = [1] * len(history), [[own[k] for own in match] for k in kinds]

    found = []
    for weights in [everything, [own[2] for own in near], [own[3] for own in near], *matching]:
        found.append(math.log(1 + sum(weights)) / 2)
        for trait in range(width):
            total = sum(w * own[trait] for w, own in zip(weights, values, strict=True))
            found.append(total / (sum(weights) + 0.5))
    found += values[-1] if history else [0] * width
    freshness = [2 - math.log(1 + _age(row, event)) / 12 for event in history]
    for weights in [everything, *matching]:
        found.append(max((w * f for w, f in zip(weights, freshness, strict=True)), default=0))
    return found


def _age(row, event):
    return (row["time"] - event["time"]) / 1e6 if "time" in event else 0


def _overlap(*cells):
    ours, theirs = (set(cell if isinstance(cell, list) else [cell]) - {0, 1} for cell in cells)
    return len(ours & theirs) / max(1, len(ours | theirs))
