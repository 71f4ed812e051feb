"""Small random logs as lists of dicts, their datasets, and those datasets as dicts again."""

import csv
import random

import pyarrow as pa
import yaml

from recsys_core.data.hashing import hash_column
from recsys_core.data.ingest import ingest
from recsys_core.recipe import load_recipe

START = 1_705_312_800
SECOND = 10**6
ROLES = {"user": "user", "item": "item", "time": "time"}
LABELLED = ROLES | {"label": {"column": "rating", "at_least": 4}}
PREPARED = {"user": "user", "item": "item", "history": "past", "label": LABELLED["label"]}
TABLES = {
    "items": {"path": "items.csv", "key": "item"},
    "users": {"path": "users.csv", "key": "user"},
}
FEATURES = {
    "item": {
        "category": "sparse",
        "tags": {"kind": "multi", "separator": "|"},
        "shape": {"kind": "dense", "dimension": 2, "separator": " "},
        "price": "dense",
        "shelf": "sparse",
    },
    "user": {"city": "sparse", "age": "dense"},
    "context": {"device": "sparse"},
}
SEQUENCES = {
    "views": {"column": "action", "values": ["view"]},
    "buys": {"column": "action", "values": ["buy"], "max_length": 3},
}


def random_log(seed=0, events=300, users=12, items=40, moments=200):
    """In no order, with busy and quiet users, common and rare items, ties and blank features."""
    chance = random.Random(seed)
    return [
        {
            "user": f"u{int(chance.random() ** 2 * users)}",
            "item": f"i{int(chance.random() ** 2 * items)}",
            "time": START + 60 * chance.randrange(moments),
            "rating": chance.randint(1, 5),
            "action": chance.choice(["view", "view", "buy", "share"]),
            "price": chance.choice([None, 1.5, 20.0, chance.randrange(1000)]),
            "shelf": chance.choice(["top", "low", None]),
            "device": chance.choice(["phone", "desk", None]),
        }
        for _ in range(events)
    ]


def without_repeats(log):
    return list({(event["user"], event["item"]): event for event in log}.values())


def prepared(log):
    """Each event as a sample that brings its user's earlier items and their shelves."""
    samples = []
    for row in log:
        past = [e for e in log if e["user"] == row["user"] and e["time"] < row["time"]]
        past.sort(key=lambda event: event["time"])
        samples.append(
            row
            | {"past": "|".join(event["item"] for event in past)}
            | {"past_shelves": "|".join(event["shelf"] or "none" for event in past)}
            | {"bought": "|".join(event["item"] for event in past if event["action"] == "buy")}
        )
    return samples


def item_table():
    """Every seventh item is missing, and every fifth has blanks."""
    return [
        {
            "item": f"i{n}",
            "category": f"c{n % 6}" if n % 5 else None,
            "tags": "|".join(f"t{(n + k) % 9}" for k in range(n % 5)),
            "shape": f"{n} {-n % 4}" if n % 5 else None,
        }
        for n in range(200)
        if n % 7 != 3
    ]


def user_table():
    """One user is missing."""
    return [{"user": f"u{n}", "city": f"town{n % 3}", "age": 20 + n} for n in range(100) if n != 2]


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def recipe_for(folder, log, data=LABELLED, **sections):
    """Write the log, unless it is None, with both tables and a recipe."""
    if log is not None:
        write_csv(folder / "log.csv", log)
    write_csv(folder / "items.csv", item_table())
    write_csv(folder / "users.csv", user_table())
    settings = {"name": "shop", "data": {"path": "log.csv"} | data} | sections
    (folder / "recipe.yaml").write_text(yaml.safe_dump(settings, sort_keys=False), "utf-8")
    return load_recipe(folder / "recipe.yaml")


def dataset_of(folder, log, data=LABELLED, **sections):
    return ingest(recipe_for(folder, log, data, **sections), folder / "work")


def label(event):
    return int(event["rating"] >= 4)


def stored(dataset, split, epoch=0):
    """A split's samples with their counters, as raw ids, seconds and `histories` of such events."""
    ids = {"user": _ids(dataset, "user"), "item": _ids(dataset, "item")}
    parts = dataset.training(0, epoch)
    if split != "train":
        parts = map(dataset.counters.final.attach, dataset.held_out(split))
    return [row for segments in parts for row in unpacked(segments, ids)]


def unpacked(segments, ids):
    def record(columns, at):
        values = {name: column[at].tolist() for name, column in columns.items()}
        values["code"] = values["item"]
        values["time"] = values.get("time", 0) / SECOND
        return values | {n: ids[n].get(values.get(f"{n}_key")) for n in ids}

    events = [
        [record(history.values, at) for at in range(history.offsets[-1])]
        for history in segments.histories
    ]
    for segment in range(len(segments)):
        starts = [history.offsets[segment] for history in segments.histories]
        for at in range(*segments.rows.offsets[segment : segment + 2]):
            row = record(segments.rows.values, at)
            own = map(sum, zip(starts, row.get("skip", [0] * len(starts)), strict=True))
            spans = zip(events, own, row["length"], strict=True)
            yield row | {"histories": [some[start : start + n] for some, start, n in spans]}


def _ids(dataset, name):
    events = pa.concat_tables(dataset.parts("events")).to_pylist()
    ids = {event[name] for event in events if name in event}
    if name == "item":
        pasts = [past for event in events for n, past in event.items() if n.startswith("history")]
        ids |= {event["item"] for past in pasts for event in past}
    ids = list(ids)
    return dict(zip(hash_column(pa.array(ids, pa.string())).tolist(), ids, strict=True))


def facts(rows):
    """Who, what and when, in an order that can be compared."""
    return sorted((row["user"], row["item"], row["time"]) for row in rows)


def everything(dataset):
    """Each split's samples in a fixed order, less what only says where a sample is stored."""
    return {
        split: sorted(repr(row | {"index": None}) for row in stored(dataset, split))
        for split in ("train", "valid", "test")
    }
