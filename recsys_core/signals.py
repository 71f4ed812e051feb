"""What a history says beyond its ids, as plain numbers for the networks and the trees alike.

N rows    P pairs

Everything here is worked out from a row's own history and its model's item counters, so it is
known at scoring time, and it is the same whatever else the batch holds.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from recsys_core.data.codecs import FIRST_ID
from recsys_core.data.counters import COUNTERS
from recsys_core.data.ragged import Arrays
from recsys_core.models.batch import Pairs
from recsys_core.recipe.section import SECOND

RECENCIES = 4

_SITTING = 1800.0
"""Events within about this many seconds count as one sitting."""
_RECENT = 5.0
"""The newest events' weight fades over about this many."""


def recency(rows: Arrays, events: Arrays, pairs: Pairs) -> np.ndarray:
    """[4, P]: how far back the event lies, then how near it is, by position and then by time."""
    back, age = pairs.back, np.zeros_like(pairs.back)
    if "time" in events:
        gaps = rows["time"].repeat(pairs.lengths) - events["time"].take(pairs.event.sources)
        age = gaps.astype(np.float32) / SECOND
    far = [np.log1p(back) / 2 - 1, np.log1p(age) / 6 - 2]
    return np.stack([*far, np.exp(back / -_RECENT), _SITTING / (_SITTING + age)])


def matches(rows: Arrays, events: Arrays, pairs: Pairs, slots: Sequence[str]) -> np.ndarray:
    """[1 + slots, P]: whether the event is the candidate's item, and how far features agree."""
    found = np.zeros((1 + len(slots), pairs.count), np.float32)
    found[0] = rows["item_key"].repeat(pairs.lengths) == events["item_key"].take(
        pairs.event.sources
    )
    for agreement, slot in zip(found[1:], slots, strict=True):
        if rows[slot].ndim == 1:
            known = np.where(rows[slot] >= FIRST_ID, rows[slot], -1)
            agreement[:] = known.repeat(pairs.lengths) == events[slot].take(pairs.event.sources)
        else:
            ours = _bits(rows[slot]).repeat(pairs.lengths)
            theirs = _bits(events[slot]).take(pairs.event.sources)
            either = np.bitwise_count(ours | theirs).astype(np.float32)
            np.divide(np.bitwise_count(ours & theirs), np.maximum(either, 1), out=agreement)
    return found


def summaries(traits: np.ndarray, pairs: Pairs, near: np.ndarray, match: np.ndarray) -> np.ndarray:
    """[N, summary_width]: counts and mean `traits` of several selections from the history.

    They are all of it, the newest events, this sitting, each kind of match, and the last event.
    For the whole and for each kind of match, there is also how long ago the last one was.
    """
    everything = np.ones((1, pairs.count), np.float32)
    table = F.pad(torch.from_numpy(traits), (1, 0), value=1).contiguous()
    starts, seen = pairs.offsets, pairs.lengths > 0
    events, offsets = torch.from_numpy(pairs.event.sources), torch.from_numpy(starts)
    selections = torch.from_numpy(np.concatenate([everything, near[2:], match]))
    sums = torch.stack(
        [
            F.embedding_bag(events, table, offsets, mode="sum", per_sample_weights=w)
            for w in selections
        ],
        dim=1,
    )
    counts = sums[:, :, :1]
    means = torch.cat([counts.log1p() / 2, sums[:, :, 1:] / (counts + 0.5)], dim=2).flatten(1)

    last = np.zeros((len(seen), traits.shape[1] + 1 + len(match)), np.float32)
    if pairs.count:
        freshness = np.concatenate([everything, match]) * (2 - near[1])
        newest = np.maximum.reduceat(freshness, starts[seen], axis=1).T / 2
        last[seen] = np.concatenate([traits[(pairs.starts + pairs.lengths - 1)[seen]], newest], 1)
    return np.concatenate([means.numpy(), last], axis=1)


def summary_width(labels: bool, counters: bool, matches: int) -> int:
    count = 3 * labels + len(COUNTERS) * counters + 5 * (labels and counters)
    return (3 + matches) * (1 + count) + count + 1 + matches


def traits(events: Arrays, labels: bool, counters: bool) -> np.ndarray:
    """[E, traits]: what is worth averaging over past events."""
    columns = []
    if labels:
        liked, value = events["label"] * np.float32(2) - 1, events["value"]
        columns += [liked, value, value * value]
    if counters:
        shown, _, rate, usual = counts = events["counters"].T.astype(np.float32)
        columns += list(counts)
    if labels and counters:
        # Whether the user follows the crowd, likes what is popular, and is kinder than others.
        columns += [2 * value * usual, 4 * usual * usual, value * (shown - 0.7)]
        columns += [(value - usual) * shown, (liked - rate) * shown]
    return np.array(columns, np.float32).reshape(len(columns), len(events["item"])).T


def _bits(codes: np.ndarray) -> np.ndarray:
    """A set of codes as 64 bits. The commonest 64 ids get one each, and rarer ones share."""
    bits = (codes >= FIRST_ID).astype(np.uint64) << (codes & 63).astype(np.uint64)
    return np.bitwise_or.reduce(np.ascontiguousarray(bits.T), axis=0)
