"""The optimizer against Adam by hand, on whole tables and on the rows that a batch touches."""

import numpy as np
import pytest
import torch

from recsys_core.models import embeddings
from recsys_core.recipe.modelling import Training
from recsys_core.training.optimizer import Optimizer
from tests.core.data import logs
from tests.core.models import forms

SETTINGS = Training(learning_rate=0.01, embedding_rate=0.05)
ITEMS = "items.tables.item.weight"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return forms.rich_dataset(tmp_path_factory.mktemp("log"))


class Adam:
    def __init__(self, weight, rate):
        self.weight, self.rate = weight.detach().clone(), rate
        self.m, self.v = torch.zeros_like(weight), torch.zeros_like(weight)

    def step(self, t, gradient, rows):
        for row in rows:
            self.m[row] = 0.9 * self.m[row] + 0.1 * gradient[row]
            self.v[row] = 0.999 * self.v[row] + 0.001 * gradient[row] ** 2
            move = self.m[row] / (1 - 0.9**t) / ((self.v[row] / (1 - 0.999**t)).sqrt() + 1e-8)
            self.weight[row] -= self.rate * move


def backward(model, batcher, segments):
    model(forms.in_float64(batcher(segments))).logits.square().mean().backward()


def codes_in(segments):
    return {
        int(code) for run in (segments.rows, *segments.histories) for code in run.values["item"]
    }


@pytest.mark.parametrize("device", forms.DEVICES)
@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("sparse", [False, True])
def test_steps_are_adam_with_mini_batch_aware_l2(dataset, monkeypatch, sparse, l2, device):
    monkeypatch.setattr(embeddings, "SPARSE_FROM", forms.ITEMS_ALONE if sparse else 10**9)
    form = {"kind": "din", "mini_batch_l2": l2}
    model, batcher = forms.random_network(dataset, form, device=device)
    optimizer, table = Optimizer(model, dataset.encoder, SETTINGS), model.get_parameter(ITEMS)
    of_table, of_layer = Adam(table, 0.05), Adam(model.first.weight, 0.01)
    counts = np.bincount([row["code"] for row in logs.stored(dataset, "train")])

    for t in range(1, 5):
        backward(model, batcher, segments := forms.some_segments(dataset, t))
        gradient, present = table.grad.to_dense().clone(), codes_in(segments)
        assert 0 < len(present) < len(table) - 2
        for code in present:
            gradient[code] += l2 * of_table.weight[code] / counts[code]
        of_table.step(t, gradient, present if sparse else range(len(table)))
        of_layer.step(t, model.first.weight.grad, [...])
        optimizer.step()
        torch.testing.assert_close(table, of_table.weight)
        torch.testing.assert_close(model.first.weight, of_layer.weight)
        assert all(weight.grad is None for weight in model.parameters())


def test_sparse_rows_match_a_dense_table_where_every_batch_touches_them(dataset, monkeypatch):
    def logits_after_steps(sparse_from):
        monkeypatch.setattr(embeddings, "SPARSE_FROM", sparse_from)
        form = {"kind": "dien", "mini_batch_l2": 0.1}
        model, batcher = forms.random_network(dataset, form)
        optimizer = Optimizer(model, dataset.encoder, SETTINGS)
        for _ in range(5):
            backward(model, batcher, segments)
            optimizer.step()
        return model(forms.in_float64(batcher(segments))).logits

    segments = forms.some_segments(dataset, 0)
    torch.testing.assert_close(logits_after_steps(forms.ITEMS_ALONE), logits_after_steps(10**9))
