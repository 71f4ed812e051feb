import csv
import io
import random

import pytest

from recsys_core.data.log import read_log
from recsys_core.data.proposal import propose
from recsys_core.errors import BadInput
from recsys_core.recipe import load_recipe
from tests.core.data.reading import START, records, write

ROWS = 300


def table(columns, separator=",", header=True):
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerows([list(columns)] * header + list(zip(*columns.values(), strict=True)))
    return text.getvalue()


def drawn(choices, seed):
    return random.Random(seed).choices(choices, k=ROWS)


USERS, ITEMS, CLICKS = drawn(range(100, 120), 1), drawn(range(1, 31), 2), drawn([0, 1], 3)
TIMES = [START + 3600 * step for step in range(ROWS)]
RATINGS = {"userId": USERS, "movieId": ITEMS, "rating": drawn(range(1, 6), 4), "timestamp": TIMES}
MOVIES = {
    "movieId": range(1, 31),
    "title": [f"The {number}th Film" for number in range(30)],
    "genres": ["Crime|Drama", "War", "Drama"] * 10,
    "avg_rating": [3.5, 4.25] * 15,
}


@pytest.fixture
def proposed(tmp_path):
    """Proposes a recipe, saves it far from the data, and checks that it reads every row."""

    def run(path, columns=None):
        text = propose(tmp_path / path, columns)
        recipe = load_recipe(write(tmp_path / "elsewhere/recipe.yaml", text))
        assert len(records(read_log(recipe, tmp_path / "cache"))) == ROWS
        return recipe, text

    return run


def kinds(recipe):
    sides = recipe.features.model_dump().items()
    return {name: (side, each["kind"]) for side, named in sides for name, each in named.items()}


@pytest.mark.parametrize("path", ["films", "films/ratings.csv"])
def test_a_log_finds_its_item_table(tmp_path, proposed, path):
    write(tmp_path / "films/ratings.csv", table(RATINGS))
    write(tmp_path / "films/movies.csv", table(MOVIES))
    write(tmp_path / "films/tags.csv", f"userId,movieId,tag,timestamp\n100,1,fun,{START}\n")
    recipe, text = proposed(path)
    data = recipe.data
    assert (recipe.name, data.user, data.item, data.time) == (
        "films",
        "userId",
        "movieId",
        "timestamp",
    )
    assert (data.label.column, data.label.at_least, data.items.key) == ("rating", 4, "movieId")
    assert kinds(recipe) == {"genres": ("item", "multi")}
    assert [line.split(":")[0] for line in text.splitlines()[1:] if "UNSURE" in line] == ["  label"]


def test_nothing_known_only_afterwards_is_a_feature(tmp_path, proposed):
    columns = {
        "Customer ID": USERS,
        "SKU": ITEMS,
        "signup_date": ["2020-01-01"] * ROWS,
        "event_time": TIMES,
        "is_click": CLICKS,
        "read_time": [click * 2.5 for click in CLICKS],
        "checkout_device": ["phone" if click else "" for click in CLICKS],
        "item_total_clicks": [item % 7 for item in ITEMS],
        "mystery": drawn("abc", 5),
        "price": [item + 0.99 for item in ITEMS],
        "country": [f"c{user % 3}" for user in USERS],
        "device": drawn(["phone", "desk"], 6),
    }
    write(tmp_path / "log.csv", table(columns, ";"))
    recipe, _ = proposed("log.csv")
    assert (recipe.data.time, recipe.data.label.column) == ("event_time", "is_click")
    assert kinds(recipe) == {
        "price": ("item", "dense"),
        "country": ("user", "sparse"),
        "device": ("context", "sparse"),
    }


def test_actions_become_a_label(tmp_path, proposed):
    actions = drawn(["view", "view", "cart", "purchase"], 7)
    write(
        tmp_path / "log", table({"visitor": USERS, "product": ITEMS, "ts": TIMES, "event": actions})
    )
    assert proposed("log")[0].data.label.values == ("purchase",)


def test_a_file_with_no_header_shows_its_values(tmp_path, proposed):
    write(tmp_path / "log.dat", table(RATINGS, header=False).replace(",", "::"))
    recipe, text = proposed("log.dat")
    assert recipe.data.columns == ("user", "item", "label", "time")
    assert f"# {TIMES[0]} / {TIMES[1]}" in text
    assert proposed("log.dat", list(RATINGS))[0].data.item == "movieId"
    with pytest.raises(BadInput, match="has 4 columns, not 2"):
        propose(tmp_path / "log.dat", ["a", "b"])


def test_prepared_samples_with_a_parallel_history(tmp_path, proposed):
    pasts = [ITEMS[row : row + row % 4] for row in range(ROWS)]
    columns = {
        "hist_cate_id": [" ".join(str(item % 5 + 1) for item in past) for past in pasts],
        "hist_item_id": [" ".join(map(str, past)) for past in pasts],
        "hist_len": map(len, pasts),
        "item_id": ITEMS,
        "cate_id": [item % 5 + 1 for item in ITEMS],
        "label": CLICKS,
    }
    write(tmp_path / "samples.tsv", table(columns, "\t"))
    recipe, _ = proposed("samples.tsv")
    assert (recipe.data.history, list(kinds(recipe))) == (("hist_item_id",), ["cate_id"])
    assert recipe.features.item["cate_id"].history == ("hist_cate_id",)


def test_daily_files_beside_a_stranger_get_a_glob_that_fits_next_year(tmp_path, proposed):
    for day, part in enumerate([slice(100), slice(100, None)], 1):
        columns = {name: cells[part] for name, cells in RATINGS.items()}
        write(tmp_path / f"logs/day-2024-01-0{day}.csv", table(columns))
    write(tmp_path / "logs/costs.csv", "month,cost\n1,20\n")
    assert proposed("logs")[0].data.path == str(tmp_path / "logs/day-*.csv")


def test_names_and_values_stay_text(tmp_path, proposed):
    names = ["no", "a: b # c", "日時", "x\N{LINE SEPARATOR}y"]
    notes = ["\nname: other\N{LINE SEPARATOR}split: 1"] * ROWS
    columns = dict(zip(names, [USERS, ITEMS, TIMES, notes], strict=True))
    write(tmp_path / "it's: #1.csv", table(columns))
    recipe, text = proposed("it's: #1.csv")
    assert [recipe.data.user, recipe.data.item, recipe.data.time] == names[:3]
    assert text.count("UNSURE: guessed") == 3


def test_what_is_not_found_is_asked_for(tmp_path):
    write(tmp_path / "log.csv", "user,item\n1,2\n")
    assert "UNSURE: no time column was found" in propose(tmp_path / "log.csv")
    write(tmp_path / "log.csv", "user,item,date\n1,2,01/02/2024\n")
    assert "# time_format" in propose(tmp_path / "log.csv")
    with pytest.raises(BadInput, match="there are no rows"):
        propose(write(tmp_path / "log.csv", "user,item\n"))


def test_a_typing_error_does_not_hide_the_label(tmp_path):
    write(tmp_path / "log.csv", table({**RATINGS, "rating": ["about 4", *RATINGS["rating"][1:]]}))
    assert "label: {column: rating, at_least: 4}" in propose(tmp_path / "log.csv")
