from datetime import UTC, datetime
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core import predictor as module
from recsys_core.data import frames
from recsys_core.data.requests import Request
from recsys_core.errors import BadInput
from tests.served import BIG, NOW, ROW, held_out, model, records, score

EMPTY = ROW | {"hist_item": [], "hist_time": [], "hist_rating": []}


@pytest.fixture(params=["din", "dien"])
def predictor(request):
    return model("numbered", request.param).predictor


@pytest.fixture
def din():
    return model("numbered").predictor


def same(scores):
    return pytest.approx(scores, abs=2e-6)


def after(row, item, time, rating=5):
    event = {"hist_item": item, "hist_time": time, "hist_rating": rating}
    return row | {name: [*row[name], value] for name, value in event.items()}


SPELLINGS = [
    {"item": "7"},
    {"item": 7.0},
    {"item": " 7.0 "},
    {"item": np.int32(7)},
    {"item": Decimal(7)},
    {"hist_item": ["1", 7.0, np.int64(3)]},
    {"hist_item": np.array([1.0, 7.0, 3.0])},
    {"hist_item": (1, 7, 3), "hist_rating": ["5", 1.0, 4]},
    {"time": datetime.fromtimestamp(NOW, UTC)},
    {"time": pd.Timestamp(NOW, unit="s").isoformat()},
    {"time": NOW * 1000.0},
    {"hist_time": [pd.Timestamp(NOW - 900, unit="s"), NOW - 600, (NOW - 300) * 1000]},
    {
        "hist_item": [3, 1, 7],
        "hist_time": [NOW - 300, NOW - 900, NOW - 600],
        "hist_rating": [4, 5, 1],
    },
    after(ROW, None, None, None),
    after(ROW, np.nan, 0, 0),
    after(ROW, 9, NOW),
    after(ROW, 9, NOW - 119),
    {"unread": object()},
]


def test_every_spelling_of_a_row_scores_alike_alone_and_among_the_others(predictor):
    [expected], rows = score(predictor, ROW), [ROW | change for change in SPELLINGS]
    assert score(predictor, *rows) == same([expected] * len(rows))
    for row in rows:
        assert score(predictor, row) == same([expected]), row
        assert score(predictor, ROW, row) == same([expected] * 2), row


def test_histories_may_be_text_and_names_in_any_case(din):
    text = {"Item": "7", "TIME": str(NOW), "hist_item": "1|7|3", "hist_rating": "[5, 1, 4]"}
    times = ",".join(str(pd.Timestamp(time, unit="s")) for time in ROW["hist_time"])
    assert score(din, text | {"hist_time": times}) == same(score(din, ROW))


def test_an_event_counts_once_the_delay_has_passed(predictor):
    assert score(predictor, after(ROW, 9, NOW - 120)) != same(score(predictor, ROW))


@pytest.mark.parametrize("ages", [[0] * 7, [3, 2, 2, 2, 1, 0, 0], [3, 3, 2, 2, 1, 1, 0]])
def test_the_order_given_to_events_of_one_time_plays_no_part(predictor, ages):
    events = [(item, NOW - 1000 - age, 1 + item % 5) for item, age in enumerate(ages, start=5)]
    ties_reversed = sorted(events, key=lambda event: (event[1], -event[0]))
    names = ["hist_item", "hist_time", "hist_rating"]
    first, *others = (
        score(predictor, ROW | dict(zip(names, zip(*order, strict=True), strict=True)))
        for order in (events, ties_reversed, events[::-1])
    )
    assert others == [same(first)] * 2


def test_a_long_history_keeps_its_newest_events(predictor):
    full = longer = after(ROW, 9, NOW - 200)
    for older in range(300):
        longer = after(longer, older, NOW - 10_000 - older)
    assert score(predictor, longer) == same(score(predictor, full))


def test_ids_that_floats_or_zeros_would_merge_stay_apart(din):
    items = [BIG, BIG + 1, "007", 7, "unknown"]
    alone = [score(din, ROW | {"item": item})[0] for item in items]
    assert len({round(value, 6) for value in alone}) == len(items)
    assert score(din, *(ROW | {"item": item} for item in [*items, 7.0]))[:-1] == same(alone)
    past = [ROW | {"hist_item": [1, item, None]} for item in (BIG, BIG + 1, 7.0, -1, None)]
    assert score(din, *past) == same([score(din, row)[0] for row in past])


def test_unknown_ids_and_empty_histories_score_sensibly(predictor):
    blanks = [EMPTY | dict.fromkeys(["hist_item", "hist_time", "hist_rating"], blank)
              for blank in (None, np.nan, "", np.array([]))]  # fmt: skip
    [empty] = score(predictor, EMPTY)
    assert score(predictor, ROW, *blanks)[1:] == same([empty] * 4)
    assert [score(predictor, blank)[0] for blank in blanks] == same([empty] * 4)
    new, other = score(predictor, *(ROW | {"item": n, "hist_item": list("abc")} for n in "xy"))
    assert new == same(other) and 0.05 < new < 0.95 and 0.05 < empty < 0.95


def test_a_frame_keeps_its_index_and_may_be_empty(din):
    frame = pd.DataFrame([ROW, EMPTY], index=["b", "b"]).astype({"item": "category"})
    assert list(din.predict(frame).index) == ["b", "b"]
    assert din.predict(frame[:0]).to_dict("list") == {"score": []}
    assert din.explain(frame[:0]).empty and din.rank(ROW, []).empty


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"item": None}, "column 'item': None is no id"),
        ({"item": float(BIG + 2)}, "column 'item'.*rounded"),
        ({"item": {"id": 7}}, "column 'item'.*neither"),
        ({"time": None}, "column 'time'.*not a time"),
        ({"time": 15}, "column 'time': 15 is not a time"),
        ({"hist_item": [1, "x", float(BIG + 2)]}, "column 'hist_item'.*rounded"),
        ({"hist_item": "1,7,3"}, "column 'hist_item'.*is no list"),
        ({"hist_rating": [5, 1]}, r"column 'hist_rating': \[5, 1\] is not as long as hist_item"),
        ({"hist_rating": None}, "column 'hist_rating'.*not as long"),
        ({"hist_rating": [5, None, 4]}, "column 'hist_rating': None is blank"),
        ({"hist_rating": [5, "good", 4]}, "column 'hist_rating': 'good' is not a number"),
        ({"hist_time": [1, 2, 3]}, r"column 'hist_time': 1 \(and 2 more like it\) is not a time"),
        (after(ROW, 9, NOW + 1), f"column 'hist_time': {NOW + 1} is later than its row's 'time'"),
        ({"time": NOW - 301}, "column 'hist_time'.*later than"),
        ({"hist_item": [1] * 100_001}, "column 'hist_item'.*past the limit"),
    ],
)
def test_a_bad_value_is_refused_by_its_row_and_column(din, change, message, monkeypatch):
    monkeypatch.setattr(module, "_EVENTS_PER_SLICE", 12)
    with pytest.raises(BadInput, match=f"^row 5, {message}"):
        score(din, *[ROW] * 4, EMPTY, ROW | change)


@pytest.mark.parametrize("name", ["labelled", "positives", "prepared", "sequences"])
def test_each_column_that_is_read_must_be_there(name):
    made = model(name)
    rows, _ = held_out(made)
    for column in set(made.predictor.columns) & set(rows):
        with pytest.raises(BadInput, match=f"no column '{column}' .did you mean '{column}x'"):
            made.predictor.predict(rows.rename(columns={column: f"{column}x"}))


def test_a_prepared_history_may_be_padded_or_go_by_a_logs_name():
    made = model("prepared")
    rows, scores = held_out(made)
    padded = {name: [[*cell, 0, 0] for cell in rows[name]] for name in ("past", "past_shelves")}
    for frame in rows.assign(**padded), rows.rename(columns={"past": "hist_item"}):
        assert made.predictor.predict(frame)["score"].to_numpy() == same(scores)


@pytest.mark.parametrize("name", ["labelled", "prepared", "sequences"])
def test_a_score_depends_on_no_other_row(name, monkeypatch):
    made = model(name, "dien")
    rows, scores = held_out(made)
    assert [made.predictor.predict(rows[n : n + 1])["score"][n] for n in rows.index] == same(scores)
    monkeypatch.setattr(module, "_EVENTS_PER_SLICE", 200)
    shuffled = rows.sample(frac=3, replace=True, random_state=0)
    assert made.predictor.predict(shuffled)["score"].to_numpy() == same(scores[shuffled.index])


def test_rows_that_share_a_history_share_its_events(din):
    rows = [row | {"item": item} for item in range(100) for row in (ROW, after(ROW, 9, NOW - 200))]
    segments = Request.parse(frames.from_records(rows, din.columns), din.encoder).segments()
    assert sorted(segments.histories[0].lengths) == [3, 4]


def test_a_ranking_is_the_best_of_the_same_rows(predictor):
    items = [5, "007", "new", BIG + 1, 9, 11]
    scores = pd.Series(score(predictor, *(ROW | {"item": item} for item in items)))
    ranked = predictor.rank(ROW, items, top_k=4)
    assert ranked["score"].to_dict() == same(scores.nlargest(4).to_dict())
    assert list(ranked.index) == list(scores.nlargest(4).index)
    assert list(ranked["item"]) == [items[place] for place in ranked.index]


def test_a_candidate_takes_no_feature_from_the_rows_own_item():
    made = model("labelled")
    rows, scores = held_out(made)
    with pytest.raises(BadInput, match="no column 'price'"):
        made.predictor.rank(rows.iloc[0], ["i1"])
    ranked = made.predictor.rank(rows.iloc[0], rows[["item", "price", "shelf"]])
    assert ranked["score"][0] == same(scores[0])


def test_what_candidates_share_is_not_copied_without_bound():
    made = model("prepared")
    row = sample("prepared")[0] | {"past": ["i1"] * 100_000, "past_shelves": ["top"] * 100_000}
    candidates = [{"item": "i2", "shelf": "low"}] * 10_000
    assert len(made.predictor.rank(row, candidates)) == 10_000
    for name, cell in {
        "device": "x" * 100_000,
        "past": ["x" * 10_000, *row["past"][1:]][::-1],
    }.items():
        with pytest.raises(BadInput, match=f"column '{name}'.*past the limit"):
            made.predictor.rank(row | {name: cell}, candidates * 3)


def test_an_explanation_lists_the_events_that_count_as_they_were_sent(predictor):
    long = after(after(after(ROW, "a", NOW - 5000), "b", NOW - 400), "late", NOW - 1)
    lines = predictor.explain(pd.DataFrame([long, EMPTY, ROW], index=list("xyz")))
    items = lines.groupby("row")["hist_item"].agg(list).to_dict()
    assert items == {"x": ["1", "7", "b", "3"], "z": ["1", "7", "3"]}
    assert lines[lines["row"] == "z"]["hist_time"].tolist() == ROW["hist_time"]
    assert lines.groupby("row")["weight"].sum().tolist() == same([1, 1])
    segments = Request.parse(frames.from_records([ROW], predictor.columns), predictor.encoder)
    [(_, output)] = predictor.scorer.outputs(segments.segments())
    assert lines["weight"][-3:].tolist() == same(output.attention[0].tolist())


def test_an_explanation_tells_sequences_apart():
    made = model("sequences")
    lines = made.predictor.explain(held_out(made)[0])
    actions = lines.groupby("sequence")["hist_action"].agg(set).to_dict()
    assert actions == {"views": {"view"}, "buys": {"buy"}}
    assert lines.groupby(["row", "sequence"])["weight"].sum().to_numpy() == same(1)


def test_an_explanation_of_prepared_samples_lists_their_newest_items():
    made = model("prepared")
    rows, _ = held_out(made)
    items = made.predictor.explain(rows).groupby("row")["hist_item"].agg(list).to_dict()
    assert items == {n: row["past"][-6:] for n, row in enumerate(records(rows)) if row["past"]}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just(NOW),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=1), inner, max_size=1)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize("name", ["labelled", "prepared"])
@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_any_json_is_scored_or_refused(name, data):
    made = model(name)
    rows = [dict(row) for row in sample(name)[: data.draw(st.integers(1, 2))]]
    column = data.draw(st.sampled_from(sorted(rows[0])))
    if isinstance(cell := rows[0][column], list) and cell and data.draw(st.booleans()):
        rows[0][column] = data.draw(st.sampled_from([cell[:-1], []]))
        rows[0][column] += [data.draw(JSON)] * (len(cell) - len(rows[0][column]))
    else:
        rows[0][column] = data.draw(JSON)
    try:
        assert np.isfinite(score(made.predictor, *rows)).all()
    except BadInput as error:
        assert "column" in str(error)


@cache
def sample(name):
    return records(held_out(model(name))[0])[:2]
