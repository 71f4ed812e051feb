import csv
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys_core import predictor
from recsys_core.batch import passes
from recsys_core.batch.scoring import score_file
from recsys_core.data.files import rows as blocks
from recsys_core.errors import BadInput
from tests.served import BIG, NOW, ROW, held_out, model, records, score

HEADER = "user,item,time\n"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that a few dozen rows go through many pieces, parts and slices."""
    monkeypatch.setattr(blocks, "BLOCK", 32 * 7)
    monkeypatch.setattr(passes, "EVENTS_PER_PART", 20)
    monkeypatch.setattr(predictor, "_EVENTS_PER_SLICE", 18)


@pytest.fixture
def run(tmp_path):
    def run(rows, made=None, output="out.parquet", top_k=None):
        made, source = made or model("numbered"), tmp_path / "input"
        if isinstance(rows, str):
            source.write_text(rows, "utf-8")
        elif rows is not None:
            pq.write_table(pa.table(rows), source)
        target, cache = tmp_path / output, tmp_path / "cache"
        run.result = score_file(made.predictor, made.recipe, str(source), target, cache, top_k)
        assert not list(cache.glob("*.draft"))
        return pd.read_parquet(target) if output.endswith("parquet") else target.read_text("utf-8")

    return run


def same(scores):
    return pytest.approx(scores, abs=2e-6)


def without_histories(rows):
    return rows[[name for name in rows if not name.startswith("hist_")]]


@pytest.mark.parametrize("name", ["labelled", "positives", "sequences", "windowed"])
def test_histories_from_the_log_are_those_of_evaluation(run, name):
    rows, scores = held_out(model(name))
    rows = without_histories(rows).sample(frac=2, replace=True, random_state=0)
    scored = run(rows.reset_index(drop=True), model(name))
    assert scored.pop("score").to_numpy() == same(scores[rows.index])
    pd.testing.assert_frame_equal(scored, rows.reset_index(drop=True))
    assert run.result.histories == "log"


@pytest.mark.parametrize("name", ["positives", "prepared", "sequences"])
def test_histories_in_the_input_survive_json_lines_and_csv(run, name):
    rows, scores = held_out(model(name))
    lines = "".join(f"{json.dumps(row)}\n" for row in records(rows))
    again = run(run(lines, model(name), "out.csv"), model(name))
    assert again["score"].to_numpy() == same(scores)
    assert again["input_score"].astype(float).to_numpy() == same(scores)
    assert run.result.histories == "input"


def test_a_new_or_missing_user_has_an_empty_history(run):
    empty = ROW | {"hist_item": [], "hist_time": [], "hist_rating": []}
    scored = run(f"{HEADER}new,7,{NOW}\n,7,{NOW}\nu0,7,{NOW}")["score"].tolist()
    assert scored[:2] == same(score(model("numbered").predictor, empty, empty)) != scored[1:]


def test_top_k_keeps_each_users_best_in_the_inputs_order(run):
    rows = pd.DataFrame(
        {"user": f"u{n % 7}", "item": n % 11, "time": NOW, "n": n} for n in range(99)
    )
    everything = run(rows)
    best = everything.sort_values("score", ascending=False).groupby("user").head(3)
    kept = run(rows, top_k=3)
    assert kept["n"].is_monotonic_increasing and run.result.written == 21
    assert kept.sort_values(["user", "score"])["score"].to_numpy() == same(
        best.sort_values(["user", "score"])["score"].to_numpy()
    )


def test_text_in_a_csv_is_no_formula(run):
    texts = ["=1+1", " @SUM(A1)", "+A1", "-2+3", "\tx", 'a,"b"\nc', "-1.5", "007"]
    rows = pd.DataFrame({"user": "u1", "item": 7, "time": NOW, "=note": texts, "gain": -2})
    rows["kind"] = rows["=note"].astype("category")
    header, *lines = csv.reader(run(rows, output="out.csv").splitlines(keepends=True))
    expected = [f"'{text}" for text in texts[:5]] + texts[5:]
    assert header[3] == "'=note"
    assert [line[3:6] for line in lines] == [[text, "-2", text] for text in expected]
    assert run(rows)["=note"].tolist() == texts


def test_files_that_differ_in_columns_and_types_round_no_id(run, tmp_path):
    (folder := tmp_path / "input").mkdir()
    row = {"user": ["u1"], "time": [NOW]}
    pq.write_table(pa.table(row | {"item": [BIG + 1]}), folder / "a.parquet")
    pq.write_table(pa.table(row | {"item": [7.5], "page": [2]}), folder / "b.parquet")
    scored = run(None)
    assert scored["item"].tolist() == [str(BIG + 1), "7.5"]
    assert scored["page"].isna().tolist() == [True, False]


@pytest.mark.parametrize("top_k", [None, 2])
def test_an_input_with_no_rows_gives_its_columns(run, top_k):
    assert list(run(HEADER, top_k=top_k)) == ["user", "item", "time", "score"]


def test_a_spreadsheets_spare_columns_are_kept(run):
    assert run(f"\ufeffuser;item;time;;\r\nu1;7;{NOW};;x\r\n").iloc[0, 4] == "x"


def test_a_file_with_no_header_is_read_as_the_log_is(run):
    made = model("numbered")
    data = made.recipe.data.model_copy(update={"columns": (*ROW, "user"), "separator": "::"})
    headless = replace(made, recipe=made.recipe.model_copy(update={"data": data}))
    line = "::".join(map(str, [*ROW.values(), "u1"]))
    assert run(f"{line}\n", headless)["score"].tolist() == same(score(made.predictor, ROW))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}u1,7,{NOW}\n\nu1,,{NOW}\n", "input: line 4, column 'item'"),
        (f"{HEADER}u1,7,{NOW}\nu1,7,soon\n", "input: line 3, column 'time': 'soon'"),
        (f"{HEADER}u1,7,{NOW}\nu1,", "input: line 3 is cut off"),
        ("user,item\nu1,7\n", "input: no column 'time'"),
        (f"item,time\n7,{NOW}\n", "input: no column 'user'"),
        (f"user,items,time\nu1,7,{NOW}\n", "no column 'item' .did you mean 'items'"),
        (f"user,item,item,time\nu1,7,8,{NOW}\n", "2 columns are called 'item'"),
        (f"user,item,time,hist_items\nu1,7,{NOW},1|2\n", "no column 'hist_item'"),
    ],
)
def test_bad_input_is_named_and_leaves_the_last_output(run, tmp_path, text, message):
    (tmp_path / "out.csv").write_text("yesterday")
    with pytest.raises(BadInput, match=message):
        run(text, output="out.csv")
    assert (tmp_path / "out.csv").read_text() == "yesterday"
    assert not list(tmp_path.rglob("*.draft"))


def test_the_output_replaces_neither_the_input_nor_the_log(tmp_path):
    made, source = model("numbered"), tmp_path / "rows.csv"
    source.write_text(f"{HEADER}u1,7,{NOW}\n")
    for target in source, Path(made.recipe.data.path), tmp_path / "out.xlsx":
        with pytest.raises(BadInput, match="--output"):
            score_file(made.predictor, made.recipe, str(source), target, tmp_path / "cache")
