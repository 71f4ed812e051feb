"""The loss that a step really minimises, against the sum of its parts."""

import numpy as np
import pytest
import torch

from recsys_core.recipe.modelling import Training
from recsys_core.training.trainer import Trainer
from tests.core.data import logs
from tests.core.models import forms


@pytest.mark.parametrize("device", forms.DEVICES)
@pytest.mark.parametrize(
    ("roles", "by", "form"),
    [
        (logs.LABELLED, "time", forms.DIEN),
        (logs.ROLES, "time", forms.DIN | {"contrastive": 0.7}),
        (logs.ROLES, "last", forms.DIEN | forms.SEPARATE | {"contrastive": 2}),
    ],
)
def test_a_step_weighs_new_rows_more_and_adds_the_extra_losses(tmp_path, roles, by, form, device):
    dataset = forms.rich_dataset(tmp_path, roles, by)
    model, batcher = forms.random_network(dataset, form, device=device)
    settings = Training(freshness=3, precision="float32", device=device)
    trainer = Trainer(dataset, model.options, settings)
    trainer.network = model.float()  # the optimizer does not hold it, so its gradients stay
    reference, segments = forms.reference_of(model, batcher), forms.some_segments(dataset, 0)
    trainer.step(segments, np.random.default_rng(0))

    times = [row["time"] * logs.SECOND for row in logs.stored(dataset, "train")]

    def weight(row):
        progress = (row["time"] - min(times)) / (max(times) - min(times))
        return (progress + 0.05) ** 3 if by == "time" else 1

    batch = batcher(segments, np.random.default_rng(0))
    _, loss = forms.reference_loss(reference, segments, batch, weight)
    if "label" not in roles:
        loss = loss + sum(reference.contrastive_loss(s, forms.examples(segments)) for s in (0, 1))
    loss.backward()
    for name, found in model.named_parameters():
        expected = reference.weights[name].grad.float()
        torch.testing.assert_close(found.grad.cpu(), expected, rtol=1e-3, atol=2e-5)
