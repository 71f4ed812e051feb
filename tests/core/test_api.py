import runpy
from pathlib import Path

import pytest

from recsys_core.api import Experiment
from recsys_core.errors import BadInput
from recsys_core.metrics import auc
from tests.core.data.logs import random_log, recipe_for


def test_the_example_learns_ranks_and_explains(capsys):
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "notebook.py"))
    assert 0.6 < float(capsys.readouterr().out.split()[2]) < 0.9
    assert len(names["best"]) == 3 and names["best"]["score"].is_monotonic_decreasing
    assert names["why"]["weight"].sum() == pytest.approx(1)


def test_a_model_is_reused_only_under_the_same_settings(tmp_path):
    def experiment(seed):
        training = {"epochs": 1, "seed": seed}
        return Experiment.ingest(recipe_for(tmp_path, random_log(), training=training))

    first = experiment(0)
    assert first.fit() == experiment(0).fit("din")
    assert (
        len({fit.model_path for fit in (first.fit(), first.fit("dien"), experiment(1).fit())}) == 3
    )

    model, labels = first.train(), first.dataset.held_out_rows("valid")["label"].to_numpy()
    scores = model.predict(first.rows("valid"))["score"]
    assert first.evaluate(model, "valid").auc == pytest.approx(auc(labels, scores))
    with pytest.raises(BadInput, match="Choose from din, dien"):
        first.train("dim")
    with pytest.raises(BadInput, match="'train' rows"):
        first.rows("train")
