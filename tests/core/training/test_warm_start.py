import gc

import pytest
import torch

from recsys_core.data import arranging
from recsys_core.data.ingest import ingest
from recsys_core.data.unparsing import raw_rows
from recsys_core.exposure import unseen
from recsys_core.models.embeddings import Table
from recsys_core.training import train
from recsys_core.training.warm_start import WarmStart
from tests.core.data import logs
from tests.core.data.logs import FEATURES, LABELLED, ROLES, SECOND, TABLES, random_log
from tests.core.trained import BRIEF, trained, uncalibrated

STILL = BRIEF | {"learning_rate": 1e-12, "embedding_rate": 1e-12}
ACTIONS = ROLES | {"label": {"column": "action", "values": ["buy", "share"]}}


def days(count):
    """Each day brings new items and devices, and changes which are the commonest."""
    return [
        event
        | {"time": event["time"] + 86_400 * day, "device": f"d{(n % 3) * day}"}
        | {"item": f"i{(int(event['item'][1:]) + 7 * day)}"}
        | ({"action": "share"} if day and n % 2 else {})
        for day in range(count)
        for n, event in enumerate(random_log(day, events=200))
    ]


def vectors(model):
    """By table and raw id. None stands for the unknown id."""
    found = {}
    for path, table in model.predictor.scorer.network.named_modules():
        if isinstance(table, Table):
            ids = [None, *model.predictor.encoder.codecs[table.slot].table["id"].to_pylist()]
            found |= {(path, name): table.weight[code] for code, name in enumerate(ids, start=1)}
    return found


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (LABELLED, {"kind": "din"}),
        (ACTIONS, {"kind": "dien", "history_tables": "separate", "activation": "dice"}),
        (ROLES, {"kind": "pooling"}),
    ],
)
def test_three_in_a_row_keep_old_vectors_and_start_new_ids_as_unknown(tmp_path, data, options):
    sections = {"features": FEATURES, "models": [options]}
    parent = trained(tmp_path / "1", days(1), data | TABLES, **sections)
    for day in 2, 3, 4:
        folder, start = tmp_path / str(day), parent.fit.model_path
        child = trained(folder, days(day), data | TABLES, start, STILL, **sections)
        before, after = vectors(parent), vectors(child)
        assert child.fit.warm
        assert before.keys() < after.keys()
        for (table, name), vector in after.items():
            torch.testing.assert_close(vector, before.get((table, name), before[table, None]))
        parent = child


def test_before_it_learns_a_child_scores_as_its_parent(tmp_path):
    sections = {"models": [{"kind": "din", "signals": ["labels", "recency"]}]}
    sections |= {"features": {"item": {"shelf": "sparse"}, "context": {"device": "sparse"}}}
    parent = trained(tmp_path / "1", days(1), ACTIONS, **sections)
    child = trained(tmp_path / "2", days(3), ACTIONS, parent.fit.model_path, STILL, **sections)
    rows = raw_rows(child.dataset, "test")
    theirs, ours = (uncalibrated(m).predictor.predict(rows)["score"] for m in (parent, child))
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("per_part", [10_000, 50])
def test_an_epoch_takes_every_new_row_and_some_old_ones(tmp_path, monkeypatch, per_part):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", per_part)
    split = {"valid": 20, "test": 20}
    parent = trained(tmp_path, days(5), split=split)
    today = logs.dataset_of(tmp_path, days(6), split=split)
    plan = WarmStart.plan(parent.fit.model_path, today, parent.recipe.models[0])

    since = parent.predictor.card.trained_until
    taken = [time for part in plan.thin(today.training(0, 1)) for time in part.rows.values["time"]]
    times = [row["time"] * SECOND for row in logs.stored(today, "train")]
    assert sorted(t for t in taken if t > since) == sorted(t for t in times if t > since)
    assert 0 < sum(t <= since for t in taken) < sum(t <= since for t in times)


@pytest.mark.parametrize(
    "change",
    [
        {"models": [{"kind": "din", "tower": [8]}]},
        {"features": {"context": {"device": "sparse"}}},
        {"history": {"max_length": 3}},
        {"split": {"by": "last"}},
        {"split": {"valid": 0.4, "test": 0.4}},
    ],
)
def test_another_recipe_or_a_parent_that_saw_held_out_rows_starts_cold(tmp_path, change):
    parent = trained(tmp_path / "1", days(1)).fit.model_path
    assert not trained(tmp_path / "2", days(2), start_from=parent, **change).fit.warm


def test_rows_that_picked_the_parent_do_not_judge_the_child(tmp_path):
    parent = trained(tmp_path / "1", days(2), split={"valid": 0.4, "test": 0.1})
    start, split = parent.fit.model_path, {"valid": 0.1, "test": 0.3}
    child = trained(tmp_path / "2", days(2), start_from=start, split=split)
    fair = unseen(child.fit.model_path, child.dataset)
    assert child.fit.warm
    assert fair.sum() == parent.dataset.rows["test"] < len(fair)


def test_training_holds_four_copies_of_the_weights_and_not_its_parent(tmp_path):
    def held():
        gc.collect()
        tensors = [t for t in gc.get_objects() if type(t) in (torch.Tensor, torch.nn.Parameter)]
        return sum({t.data_ptr(): t.nbytes for t in tensors if t.layout == torch.strided}.values())

    parent = trained(tmp_path, days(1))
    recipe = logs.recipe_for(tmp_path, days(2), training=parent.recipe.training.model_dump())
    job = ingest(recipe, tmp_path), recipe, recipe.models[0], tmp_path / "child"
    before, during = held(), []
    fit = train(*job, parent.fit.model_path, lambda now: now.finished and during.append(held()))
    copies = (max(during) - before) / (fit.model_path / "weights.safetensors").stat().st_size
    assert fit.warm and 3.5 < copies < 4.5
