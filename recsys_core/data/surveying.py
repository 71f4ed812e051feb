"""Measuring an arranged log, and refusing one that no model could learn from."""

from collections import Counter
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.data.arranging import Parts, arrange, of_split
from recsys_core.data.bans import repeated_events
from recsys_core.data.hashing import distinct, list_lengths, whole
from recsys_core.data.histories import Horizon, Timeline
from recsys_core.data.log import Log, read_log
from recsys_core.data.overview import Overview, SplitOverview
from recsys_core.data.schema import Schema
from recsys_core.data.splitting import SPLITS, TRAIN
from recsys_core.data.spreading import Spread
from recsys_core.errors import BadInput
from recsys_core.recipe import Recipe

_RARE_POSITIVES = 0.2


def survey(recipe: Recipe) -> Overview:
    """Read the data and describe it, leaving nothing behind."""
    with TemporaryDirectory(prefix="recsys-") as scratch:
        log = read_log(recipe, Path(scratch, "parsed"))
        return describe(log, recipe, *arrange(log, recipe, Path(scratch, "events")))


def describe(
    log: Log, recipe: Recipe, parts: Parts, outside_window: int, spread: Spread = map
) -> Overview:
    schema = log.schema
    history_events = _history_events(recipe, schema, parts)
    horizon = Horizon.of(recipe.history, schema, history_events)
    totals: Counter[str] = Counter()
    frames = []
    for frame, counts in spread(partial(_measure, parts, schema, horizon), range(parts.count)):
        frames.append(frame)
        totals.update(counts)
    facts = pd.concat(frames)
    items, new_items = _items(parts)
    splits = {
        name: _split(facts[facts["split"] == n], schema, new_items[n])
        for n, name in enumerate(SPLITS)
    }
    _refuse_unlearnable(recipe, splits)
    _refuse_empty_sequences(totals, schema, horizon)

    overall = _split(facts, schema, new_items.sum())
    return Overview(
        events=overall.events,
        users=totals["users"],
        items=items,
        dropped=log.dropped | ({"outside data.window": outside_window} if outside_window else {}),
        columns=log.columns,
        label_rate=overall.positives / overall.events if schema.label else None,
        clock=schema.clock,
        first_time=overall.first_time,
        last_time=overall.last_time,
        history_events=history_events,
        history_mean=facts["length"].sum() / overall.events,
        history_empty=facts["empty"].sum() / overall.events,
        history_full=facts["full"].sum() / overall.events,
        repeat_share=None if schema.label else totals["repeats"] / splits["train"].events,
        split_by=recipe.split_by,
        splits=splits,
    )


def _history_events(recipe: Recipe, schema: Schema, parts: Parts) -> str:
    if recipe.history.events or schema.prepared or schema.sequences:
        return recipe.history.events or "all"  # the recipe has already said which events count
    labels = (part["label"].to_numpy() for part in parts.only(TRAIN, "label"))
    positives, events = np.sum([(some.sum(), len(some)) for some in labels], axis=0)
    return "positive" if positives < _RARE_POSITIVES * events else "all"


def _items(parts: Parts) -> tuple[int, np.ndarray]:
    """How many items there are, and how many events of each split have one that training lacks."""
    trained = pd.Index(trained_items(parts))
    untrained, new_items = np.zeros(0, np.uint64), np.zeros(len(SPLITS), np.int64)
    for events in parts.select("item_key", "split"):
        held_out = events.filter(events["split"].to_numpy() != TRAIN)
        new = held_out.filter(trained.get_indexer(held_out["item_key"].to_numpy()) < 0)
        untrained = distinct(untrained, new["item_key"].to_numpy())
        new_items += np.bincount(new["split"].to_numpy(), minlength=len(SPLITS))
    return len(trained) + len(untrained), new_items


def trained_items(parts: Parts) -> np.ndarray:
    """The keys of the items that have a training event."""
    keys = (part["item_key"].to_numpy() for part in parts.only(TRAIN, "item_key"))
    return reduce(distinct, keys, np.zeros(0, np.uint64))


def _measure(
    parts: Parts, schema: Schema, horizon: Horizon, part: int
) -> tuple[pd.DataFrame, dict[str, int]]:
    """One part's figures by split, and those over all of it."""
    events = parts.read(part)
    counts = {
        "users": len(events["user_key"].unique()) if schema.user else 0,
        "repeats": 0 if schema.label else repeated_events(of_split(events, TRAIN), schema),
    }
    for sequence, slot in enumerate(schema.sequence_slots):
        counts[slot] = len(horizon.members(events, sequence))
    return _facts(events, schema, horizon), counts


def _facts(events: pa.Table, schema: Schema, horizon: Horizon) -> pd.DataFrame:
    """Sums and time spans for one part, a row per split."""
    frame = events.select(["split", "label", "time", "user_key"]).to_pandas()
    lengths = _history_lengths(events, schema, horizon)
    trained_users = frame["user_key"][frame["split"] == TRAIN].unique()
    sums = pd.DataFrame(
        {
            "events": 1,
            "positives": frame["label"].astype(np.int64),
            "new_users": ~frame["user_key"].isin(trained_users) & bool(schema.user),
            "length": lengths.mean(axis=1),
            "empty": (lengths == 0).mean(axis=1),
            "full": (lengths == horizon.lengths).mean(axis=1),
        }
    )
    spans = frame.groupby("split")["time"].agg(["min", "max"])
    return sums.groupby(frame["split"]).sum().join(spans).reset_index()


def _history_lengths(events: pa.Table, schema: Schema, horizon: Horizon) -> np.ndarray:
    rows = {name: events[name].to_numpy() for name in ("user_key", "time")}
    lengths = []
    for sequence, longest in enumerate(horizon.lengths):
        if schema.prepared:
            lengths.append(list_lengths(whole(events[f"history_{sequence}"])).clip(max=longest))
        else:
            members = horizon.members(events, sequence)
            timeline = Timeline.of(rows["user_key"][members], rows["time"][members])
            windows = timeline.windows({}, rows, longest, horizon.delay)
            lengths.append(windows.stop - windows.start)
    return np.stack(lengths, axis=1)


def _split(facts: pd.DataFrame, schema: Schema, new_items: int) -> SplitOverview:
    events = int(facts["events"].sum())
    timed = bool(schema.time and events)
    return SplitOverview(
        events=events,
        positives=facts["positives"].sum(),
        first_time=facts["min"].min() if timed else None,
        last_time=facts["max"].max() if timed else None,
        new_users=facts["new_users"].sum() / max(events, 1),
        new_items=new_items / max(events, 1),
    )


def _refuse_unlearnable(recipe: Recipe, splits: dict[str, SplitOverview]) -> None:
    wanted = {name: s for name, s in splits.items() if name != "test" or recipe.split.test != 0}
    sizes = ", ".join(f"{name} {split.events:,}" for name, split in splits.items())
    for name, split in wanted.items():
        if not split.events:
            raise BadInput(
                f"Splitting by {recipe.split_by} leaves no {name} events ({sizes}). "
                "Give more data, or change split.by, split.valid or split.test."
            )
    if rule := recipe.data.label:
        for name, split in wanted.items():
            if split.positives in (0, split.events):
                verdict = "positive" if split.positives else "negative"
                raise BadInput(
                    f"data.label {rule.model_dump(mode='json', exclude_none=True)} makes all "
                    f"{split.events:,} {name} events {verdict}. Change the rule or the split; "
                    "for a log of positives, leave data.label out."
                )


def _refuse_empty_sequences(members: Counter[str], schema: Schema, horizon: Horizon) -> None:
    for slot, (name, rule) in zip(schema.sequence_slots, schema.sequences.items(), strict=True):
        if not members[slot]:
            raise BadInput(
                f"history.sequences.{name} {rule.model_dump(mode='json', exclude_none=True)} "
                f"matches no {'positive ' * horizon.positive_only}event. Change or remove it."
            )
