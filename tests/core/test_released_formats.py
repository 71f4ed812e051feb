"""What users stored must open whole. Each folder in tests/stored/ was written by its format's code.

Never write one again. If a change fails this test, it needs a new format and a migration.
"""

import numpy as np
import pandas as pd
import pytest

from recsys_core.data.dataset import Dataset
from recsys_core.data.unparsing import raw_rows
from recsys_core.evaluation import evaluate
from recsys_core.predictor import Predictor
from tests.stored import STORED


@pytest.mark.parametrize("kind", ["din", "dien"])
@pytest.mark.parametrize("release", ["format-1"])
def test_a_stored_model_gives_the_scores_that_it_gave(release, kind):
    dataset, model = (
        Dataset.open(STORED / release / "dataset"),
        Predictor.load(STORED / release / kind),
    )
    expected = pd.read_csv(STORED / release / "scores.csv")[kind]
    assert expected.std() > 1e-3
    np.testing.assert_allclose(evaluate(model, dataset)["score"], expected, atol=1e-5)
    np.testing.assert_allclose(
        model.predict(raw_rows(dataset, "test"))["score"], expected, atol=1e-5
    )
    assert sum(part.samples for part in dataset.training(0, 1)) == dataset.rows["train"]
