import numpy as np
import pytest

from recsys_core.exposure import has_newer_data, unknown_share, unseen
from tests.core.data.logs import LABELLED, ROLES, dataset_of, facts, random_log, stored
from tests.core.trained import trained

SPLITS = ["time", "last", "user", "rows"]
LOG = random_log(users=40)
LATER = [event | {"time": event["time"] + 86_400} for event in random_log(1, 150, 40, items=80)]


@pytest.mark.parametrize("data", [LABELLED, ROLES], ids=["labelled", "positives"])
@pytest.mark.parametrize("by", SPLITS)
def test_no_row_that_a_model_trained_or_validated_on_is_unseen(tmp_path, by, data):
    model = trained(tmp_path, LOG, data, split={"by": by})
    used = [row for name in ("train", "valid") for row in stored(model.dataset, name)]
    used = set(facts(row for row in used if row["label"] or "label" in data))
    assert unseen(model.fit.model_path, model.dataset).all()

    for now in "time", "rows":
        split = {"by": now, "test": 0.7}
        today = dataset_of(tmp_path, LOG + LATER, data, split=split)
        rows = sorted(stored(today, "test"), key=lambda row: row["index"])
        expected = []
        for row in rows:
            if row["label"] or "label" in data:  # a sampled negative goes with its positive
                fresh = facts([row])[0] not in used
            expected.append(fresh)
        assert unseen(model.fit.model_path, today).tolist() == expected
        assert 0 < sum(expected) < len(expected)


@pytest.mark.parametrize("by", SPLITS)
def test_only_a_grown_log_is_newer_data(tmp_path, by):
    split = {"by": by, "valid": 0.2, "test": 0.2}
    model = trained(tmp_path, LOG, split=split).fit.model_path
    assert not has_newer_data(dataset_of(tmp_path, LOG, split=split | {"test": 0.15}), model)
    assert not has_newer_data(
        dataset_of(tmp_path, [*LOG, LOG[0] | {"item": ""}], split=split), model
    )
    assert has_newer_data(dataset_of(tmp_path, LOG + LATER, split=split), model)


@pytest.mark.parametrize("max_size", [1000, 16])
def test_unknown_share_counts_items_with_no_vector_of_their_own(tmp_path, max_size):
    model = trained(tmp_path, LOG, vocabularies={"max_size": max_size})
    known = model.predictor.encoder.items.table["id"].to_pylist()
    today = dataset_of(tmp_path, LOG + LATER)
    expected = np.mean([row["item"] not in known for row in stored(today, "test")])
    assert unknown_share(model.fit.model_path, today) == expected > 0
