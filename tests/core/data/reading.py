"""Small logs on disk, and what `read_log` makes of them."""

import pyarrow.parquet as pq
import yaml

from recsys_core.data.log import read_log
from recsys_core.recipe import load_recipe

START = 1_705_312_800  # 2024-01-15 10:00:00 UTC
HEADER = ["user", "item", "time", "rating"]
ROWS = [
    ["1", "007", str(START), "4.5"],
    ["2", "9007199254740993", str(START + 60), "2"],
    ["1", "чай", str(START + 86_400), "4"],
]
EVENTS = [
    ("1", "007", START * 10**6, 1, "4.5"),
    ("2", "9007199254740993", (START + 60) * 10**6, 0, "2"),
    ("1", "чай", (START + 86_400) * 10**6, 1, "4"),
]
ROLES = {
    "user": "user",
    "item": "item",
    "time": "time",
    "label": {"column": "rating", "at_least": 4},
}


def delimited(rows=(HEADER, *ROWS), separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def recipe_in(folder, path="log", sections=None, **data):
    """The recipe for a log of ratings, with `data` keys changed, or removed by None."""
    settings = {"name": "shop", "data": {"path": str(path), **ROLES, **data}, **(sections or {})}
    return load_recipe(write(folder / "recipe.yaml", yaml.safe_dump(settings, sort_keys=False)))


def read(folder, content=None, path="log", sections=None, **data):
    if content is not None:
        write(folder / path, content)
    return read_log(recipe_in(folder, path, sections, **data), folder / "cache")


def records(log):
    return [row for path in log.files for row in pq.read_table(path).to_pylist()]


def events(log):
    return [tuple(row.values()) for row in records(log)]


def files_of(dataset):
    files = (path for path in dataset.path.rglob("*") if path.is_file())
    return {path.relative_to(dataset.path): path.read_bytes() for path in files}
