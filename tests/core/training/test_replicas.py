"""Three real workers, against one process that is given the same batches."""

from dataclasses import replace

import numpy as np
import pytest

from recsys_core.data import arranging
from recsys_core.data.dataset import Dataset
from recsys_core.data.ingest import ingest
from recsys_core.training.train import Assignment
from tests.core.data.logs import FEATURES, LABELLED, ROLES, TABLES, random_log, recipe_for
from tests.core.trained import BRIEF
from tests.core.training import teams, work

EXACT = BRIEF | {"precision": "float32", "learning_rate": 1e-3, "embedding_rate": 1e-3}
COMPARABLE = {"id_dropout": 0.3, "auxiliary": "none", "mini_batch_l2": 1}
"""The auxiliary loss draws its negatives from a worker's own share."""
DENSE, SPARSE = 10**9, 1


@pytest.fixture(scope="module")
def everyone(tmp_path_factory):
    with teams.workers(3, tmp_path_factory.mktemp("group")) as call:
        yield call


def job(folder, data, model, training=EXACT):
    sections = {"features": FEATURES, "models": [model], "training": training}
    recipe = recipe_for(folder, random_log(users=100), data | TABLES, **sections)
    return ingest(recipe, folder), recipe


def awkward_batches(dataset):
    """Uneven shares; two idle workers; no history in the batch; none in some workers' shares."""
    segments = next(Dataset.open(dataset.path).training(0, 1))
    lengths, plain = segments.histories[0].lengths, segments.slice(0, 20)
    new, old = np.flatnonzero(lengths == 0)[:8], np.flatnonzero(lengths)[:2]
    assert len(new) == 8
    return [plain, *map(segments.take, [old[:1], new, np.r_[new, old]]), plain]


def assert_identical(results):
    for other in results[1:]:
        np.testing.assert_equal(other, results[0])


@pytest.mark.parametrize("sparse_from", [DENSE, SPARSE], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("data", "model"),
    [(LABELLED, {"kind": "dien"}), (ROLES, {"kind": "din", "history_tables": "separate"})],
    ids=["labelled", "positives"],
)
def test_steps_are_those_of_one_machine(tmp_path, everyone, data, model, sparse_from):
    dataset, recipe = job(tmp_path, data, model | COMPARABLE)
    arguments = dataset, recipe, sparse_from, awkward_batches(dataset)
    assert_identical(results := everyone(work.steps, *arguments))

    (losses, weights, moments), expected = results[0], work.steps(*arguments)
    assert losses == pytest.approx(expected[0], rel=1e-4)
    assert len({value.item() for name, value in moments.items() if "steps" in name}) > 1
    for name, value in moments.items():
        scale = np.abs(expected[2][name]).max().item()
        assert value == pytest.approx(expected[2][name], abs=1e-3 * scale + 1e-9), name
    for name, value in weights.items():
        assert value == pytest.approx(expected[1][name], abs=2e-4), name


def test_dice_keeps_the_statistics_of_the_whole_batch(tmp_path, everyone):
    model = {"kind": "din", "attention_activation": "dice"} | COMPARABLE
    dataset, recipe = job(tmp_path, LABELLED, model, EXACT | {"learning_rate": 1e-9})
    arguments = dataset, recipe, DENSE, awkward_batches(dataset)[:1]
    found, expected = everyone(work.steps, *arguments)[2][1], work.steps(*arguments)[1]
    for name, start in ("mean", 0), ("var", 1):
        key = f"behaviours.0.interest.attention.score.rest.activations.0.{name}"
        assert np.abs(expected[key] - start).max() > 0.01
        assert found[key] == pytest.approx(expected[key], abs=1e-6)


@pytest.mark.parametrize("sparse_from", [DENSE, SPARSE], ids=["dense", "sparse"])
def test_replicas_stay_identical_with_dice_and_dropout(tmp_path, everyone, sparse_from):
    dice = {"activation": "dice", "attention_activation": "dice", "attention": "mlp"}
    dataset, recipe = job(tmp_path, ROLES, {"kind": "dien", "id_dropout": 0.3} | dice, BRIEF)
    results = everyone(work.steps, dataset, recipe, sparse_from, awkward_batches(dataset))
    assert_identical(results)
    assert all(np.isfinite(value).all() for value in results[0][1].values())


@pytest.mark.parametrize("per_part", [10_000, 70], ids=["one part", "five parts"])
def test_a_team_resumes_and_ends_as_one_machine_does(tmp_path, monkeypatch, everyone, per_part):
    monkeypatch.setattr(arranging, "EVENTS_PER_PART", per_part)
    settings = EXACT | {"epochs": 3, "patience": 3}
    dataset, recipe = job(tmp_path, LABELLED, {"kind": "din"} | COMPARABLE, settings)
    assignment = Assignment(dataset, recipe, recipe.models[0], tmp_path / "team", None)
    work.training(assignment, stop_in_epoch=2)
    everyone(work.training, assignment, 3)
    fits, epochs, saves = zip(*everyone(work.training, assignment), strict=True)

    assert epochs == ({3},) * 3
    assert (fits[1:], saves[1:]) == ((None, None), (0, 0))
    assert {path.name for path in assignment.folder.iterdir()} == {"fit.json", "model"}
    alone, _, _ = work.training(replace(assignment, folder=tmp_path / "alone"))
    for ours, theirs in zip(fits[0].curve, alone.curve, strict=True):
        expected = theirs.model_dump(exclude={"seconds"})
        assert ours.model_dump(exclude={"seconds"}) == pytest.approx(expected, abs=1e-4)
