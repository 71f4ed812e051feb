"""Metrics by counting."""

import math


def auc(labels, scores):
    rows = list(zip(labels, scores, strict=True))
    pairs = [(high, low) for y, high in rows if y for n, low in rows if not n]
    wins = sum(1 if high > low else 0.5 if high == low else 0 for high, low in pairs)
    return wins / len(pairs) if pairs else math.nan


def gauc(labels, scores, users):
    total = weights = 0
    for user in set(users):
        own = [at for at, other in enumerate(users) if other == user]
        if len({labels[at] for at in own}) == 2:
            total += len(own) * auc([labels[at] for at in own], [scores[at] for at in own])
            weights += len(own)
    return total / weights if weights else math.nan
