import pytest

from recsys_core.data.simulator import simulate
from recsys_core.data.surveying import survey
from recsys_core.errors import BadInput
from recsys_core.health import check
from recsys_core.recipe import load_recipe
from recsys_core.recipe.operations import Gate

HOUR = 3_600_000_000


@pytest.fixture(scope="module")
def then(tmp_path_factory):
    overview = survey(load_recipe(simulate(tmp_path_factory.mktemp("log"), 2000).recipe))
    test = overview.splits["test"].model_copy(update={"events": 200, "positives": 80})
    fixed = {"label_rate": 0.4, "splits": overview.splits | {"test": test}}
    return overview.model_copy(update=fixed | {"columns": ("user", "item", "spare")})


def findings(then, change, unknown=0.0, gate=None):
    return check(then.model_copy(update=change), then, ["User", "item"], unknown, gate or Gate())


def test_growth_is_never_a_fault(then):
    grown = {"events": 10**9, "last_time": then.last_time * 2, "columns": (*then.columns, "new")}
    assert findings(then, grown) == []
    assert findings(then, grown, unknown=1.0) == [
        "100% of the test rows have an item that is unknown to the champion"
    ]


@pytest.mark.parametrize(
    ("change", "reason", "lenient"),
    [
        ({"events": 999}, "fell from 2,000 to 999", Gate(min_volume=0.4)),
        ({"label_rate": 0.2}, "from 40.00% to 20.00%", Gate(label_rate_factor=3)),
        ({"label_rate": 0.8}, "from 40.00% to 80.00%", Gate(label_rate_factor=3)),
    ],
)
def test_a_broken_log_is_refused_by_a_threshold_of_the_recipe(then, change, reason, lenient):
    with pytest.raises(BadInput, match=rf"{reason} \(gate\."):
        findings(then, change)
    assert reason in findings(then, change, gate=lenient)[0]


def test_time_must_not_run_backwards(then):
    earlier = {"last_time": then.last_time - HOUR}
    with pytest.raises(BadInput, match="time runs backwards"):
        findings(then, earlier)
    assert "backwards" in findings(then, earlier, gate=Gate(max_rewind="1h"))[0]


def test_only_a_needed_column_must_stay(then):
    assert findings(then, {"columns": ("USER", "item")}) == ["the unused column 'spare' is gone"]
    with pytest.raises(BadInput, match="'user', which the champion needs"):
        findings(then, {"columns": ("item", "spare")})


def test_unknown_items_stop_a_run_only_where_the_recipe_says_so(then):
    with pytest.raises(BadInput, match="max_unknown_items"):
        findings(then, {}, unknown=0.6, gate=Gate(max_unknown_items=0.5))


def test_milder_drift_is_noted(then):
    notes = findings(then, {"events": 1500, "label_rate": 0.33, "dropped": {"no item": 500}})
    assert notes == [
        "the number of events fell from 2,000 to 1,500",
        "dropped rows rose from 0% to 25%",
        "the label rate went from 40.00% to 33.00%",
    ]


def test_a_label_rate_that_has_shifted_in_the_test_rows_is_noted(then):
    test = then.splits["test"].model_copy(update={"positives": 20})
    assert findings(then, {"splits": then.splits | {"test": test}}) == [
        "the test rows' label rate is 10.00%, the log's 40.00%"
    ]
