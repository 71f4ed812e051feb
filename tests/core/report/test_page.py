"""The whole page, for each kind of input."""

import re
from html import unescape

import pandas as pd
import pytest

from tests.core.data import logs
from tests.core.report.retraining import retrain
from tests.core.trained import BRIEF

HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}\"'&amp;"


def run(folder, log, data=logs.LABELLED, champion=None, **sections):
    settings = {"models": ["din"], "training": BRIEF, "gate": {"min_rows": 10}} | sections
    return retrain(logs.recipe_for(folder, log, data, **settings), folder / "work", champion)


def text_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def table(html, name):
    """Each row's cells by its heading."""
    body = re.search(rf'<table id="{name}".*?</table>', html, re.DOTALL)[0]
    rows = [
        [text_of(cell) for cell in re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", row, re.DOTALL)]
        for row in body.split("<tr")[1:]
    ]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}


def test_it_shows_the_outcomes_own_figures_and_the_champion_on_the_same_rows(tmp_path):
    log = sorted(logs.random_log(events=1500, moments=1500), key=lambda event: event["time"])
    first = run(tmp_path / "then", log[:1000])
    second = run(tmp_path / "now", log, champion=first.model, models=["din", "pooling"])
    html, outcome = second.report().read_text(), second.outcome

    assert text_of(html).index(outcome.reason) < text_of(html).index("RelaImpr")
    standings = table(html, "standings")
    assert [*standings] == [
        "din",
        "pooling",
        "champion v1",
        "popularity baseline",
        "trees baseline",
    ]
    for name, model in outcome.models.items():
        figures = {"AUC": model.test_auc, "GAUC": model.test_gauc, "Log loss": model.test_logloss}
        for heading, value in figures.items():
            assert re.fullmatch(rf"{value:.4f} \S+ to \S+", standings[name][heading])
    assert standings["pooling"]["RelaImpr"] == "base"
    events = table(html, "logs")["Events"]
    assert (events["This log"][:5], events["The log of champion v1"][:5]) == ("1,500", "1,000")
    assert html.count('src="data:image/png') == 8 == len([*second.report().parent.glob("*.png")])


def test_a_champion_that_saw_some_test_rows_is_shown_on_the_others_alone(tmp_path):
    log = logs.random_log(events=1000, moments=1000)
    first = run(tmp_path / "then", log, split={"test": 0.1})
    second = run(tmp_path / "now", log, champion=first.model, split={"test": 0.3})
    html = second.report().read_text()
    assert "champion v1" not in table(html, "standings")
    assert [*table(html, "duel")] == ["din", "champion v1"]
    assert f"on the {first.dataset.rows['test']} fair rows" in html


def test_text_from_the_data_stays_text_and_nothing_is_fetched(tmp_path):
    column = "<b>shelf</b>"
    log = [
        event | {"user": HOSTILE + event["user"], "item": HOSTILE + event["item"], column: HOSTILE}
        for event in logs.random_log()
    ]
    html = run(tmp_path, log, features={"item": {column: "sparse"}}).report().read_text()
    assert f"{HOSTILE}i" in text_of(html) and f"{HOSTILE}u" in text_of(html)
    assert column in text_of(html) and column not in html
    assert "<img src=x" not in html and "<script" not in html
    assert set(re.findall(r'(?:src|href)="(\w*)', html)) == {"data"}


def test_a_model_whose_scores_are_nan_still_gets_its_report(tmp_path):
    broken = run(tmp_path, logs.random_log())
    path = broken.assessment.predictions("din")
    pd.read_parquet(path).assign(score=float("nan")).to_parquet(path)
    standings = table(broken.report().read_text(), "standings")
    assert standings["din"]["AUC"] == "-" != standings["trees baseline"]["AUC"]


POSITIVES = {"data": logs.ROLES | logs.TABLES, "features": logs.FEATURES, "models": ["dien"]}
KINDS = {
    "positives": (POSITIVES, ["scores only rank", "category", "What dien attends to"]),
    "prepared": ({"data": logs.PREPARED}, ["no time column", ": past"]),
    "no users": (
        {"data": {k: v for k, v in logs.PREPARED.items() if k != "user"}, "split": {"test": 0}},
        ["validation rows", "its figures flatter", "A user: past"],
    ),
    "sequences": (
        {
            "history": {"sequences": logs.SEQUENCES},
            "split": {"by": "user", "test": 0.3, "valid": 0.3},
        },
        [": views", ": buys"],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_input_gets_its_report(tmp_path, kind):
    settings, expected = KINDS[kind]
    text = text_of(run(tmp_path, logs.prepared(logs.random_log()), **settings).report().read_text())
    assert [phrase for phrase in expected if phrase not in text] == []
    assert not re.search(r"\b(nan|None|inf)\b", text)
