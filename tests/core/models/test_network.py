from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from recsys_core.data import storage
from recsys_core.data.ragged import Ragged, take
from recsys_core.data.segments import Segments
from recsys_core.models import activation_unit, embeddings, products, recurrence
from recsys_core.models import batch as batch_module
from tests.core.models import forms
from tests.core.models.forms import (
    DEVICES,
    FORMS,
    in_float64,
    random_network,
    reference_of,
    some_segments,
)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return forms.rich_dataset(tmp_path_factory.mktemp("log"))


def training_batch(batcher, segments):
    return in_float64(batcher(segments, np.random.default_rng(0)))


def loss_of(output, segments):
    labels = torch.tensor(segments.rows.values["label"]).to(output.logits)
    return F.binary_cross_entropy_with_logits(output.logits, labels) + output.auxiliary_loss


def assert_same(found, expected, what=""):
    found = found.to_dense().cpu()
    torch.testing.assert_close(found, expected, rtol=1e-7, atol=1e-10, msg=lambda m: f"{what}: {m}")


def assert_follows_the_equations(model, batcher, segments):
    batch, reference = training_batch(batcher, segments), reference_of(model, batcher)
    logits, expected = forms.reference_loss(reference, segments, batch)
    output = model(batch)
    loss = loss_of(output, segments)
    expected.backward()
    loss.backward()

    assert_same(output.logits, logits)
    assert_same(loss, expected)
    for name, weight in model.named_parameters():
        assert_same(weight.grad, reference.weights[name].grad, name)


def ranking(dataset):
    """One segment, whose rows all see the whole of its histories."""
    (segments,) = dataset.training(0, 0)
    lengths = np.stack([history.lengths for history in segments.histories], axis=1)
    best = (lengths.min(axis=1) * segments.rows.lengths).argmax(keepdims=True)
    one = segments.take(best)
    one.rows.values["length"][:] = lengths[best]
    one.rows.values["time"][:] = one.rows.values["time"].max()
    assert one.samples > 1
    return one


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("form", FORMS)
def test_outputs_and_gradients_follow_the_equations(dataset, monkeypatch, form, seed, device):
    monkeypatch.setattr(embeddings, "SPARSE_FROM", [10**9, forms.ITEMS_ALONE][seed])
    monkeypatch.setattr(recurrence, "_BLOCK", [10**9, 12][seed])
    monkeypatch.setattr(products, "_MANY_IN_TRAINING", [10**9, 0][seed])
    model, batcher = random_network(dataset, FORMS[form], seed, device)
    segments = some_segments(dataset, seed + 2 * list(FORMS).index(form))
    assert_follows_the_equations(model, batcher, segments)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("many", [10**9, 0])
@pytest.mark.parametrize("form", FORMS)
def test_many_candidates_for_one_history_follow_the_equations(
    dataset, monkeypatch, form, many, device
):
    monkeypatch.setattr(products, "_MANY_IN_TRAINING", many)
    model, batcher = random_network(dataset, FORMS[form], device=device)
    segments = ranking(dataset)
    assert all(history.pairs.complete for history in batcher(segments).histories)
    assert_follows_the_equations(model, batcher, segments)


@pytest.mark.parametrize("form", FORMS)
def test_the_products_for_large_scoring_jobs_give_the_same_scores(dataset, monkeypatch, form):
    monkeypatch.setattr(products, "_MANY_PRODUCTS", 0)
    for segments in some_segments(dataset, 0), ranking(dataset):
        model, batcher = random_network(dataset, FORMS[form])
        with torch.no_grad():
            expected = model.eval()(in_float64(batcher(segments))).logits
            torch.testing.assert_close(model.float()(batcher(segments)).logits, expected.float())


@pytest.mark.parametrize("size", [3, 8])
@pytest.mark.parametrize("form", FORMS)
def test_scoring_in_blocks_gives_the_same_scores(dataset, monkeypatch, form, size):
    model, batcher = random_network(dataset, FORMS[form])
    for module in batch_module, products, activation_unit:
        monkeypatch.setattr(module, "rounded_up", lambda rows: rows + rows % 2)
    crowded = ranking(dataset)
    many = np.arange(7) % crowded.samples
    crowded = replace(crowded, rows=Ragged(take(crowded.rows.values, many), np.array([0, 7])))
    for segments in some_segments(dataset, 0), crowded:
        batch = in_float64(batcher(segments))
        monkeypatch.setattr(activation_unit, "_BLOCK", 10**9)
        expected = model.eval()(batch).logits
        monkeypatch.setattr(activation_unit, "_BLOCK", size)
        assert batch.histories[0].pairs.count > 2 * size
        assert_same(model(batch).logits, expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("form", FORMS)
def test_a_row_scores_by_the_equations_alone_and_in_any_batch(dataset, form, device):
    model, batcher = random_network(dataset, FORMS[form] | {"id_dropout": 0.5}, device=device)
    segments, model = some_segments(dataset, 0), model.eval()
    batch, reference = in_float64(batcher(segments)), reference_of(model, batcher)
    with torch.no_grad():
        rows = forms.with_signals(forms.examples(segments), batch)
        expected = torch.stack([reference.logits([row])[0] for row in rows])
        assert_same(model(batch).logits, expected)
        alone = [model(in_float64(batcher(one))).logits for one in segments.split(1)]
        assert_same(torch.cat(alone), expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("form", FORMS)
def test_held_out_rows_that_share_events_score_by_their_own_windows(dataset, form, device):
    model, batcher = random_network(dataset, FORMS[form], device=device)
    (segments,) = dataset.held_out("test")
    sliding = np.maximum.reduceat(segments.rows.values["skip"], segments.rows.offsets[:-1])
    assert sliding.max(axis=0).all()
    segments = dataset.counters.attach(segments.take(sliding.argmax(axis=0)))
    batch, reference = in_float64(batcher(segments)), reference_of(model.eval(), batcher)
    with torch.no_grad():
        expected = reference.logits(forms.with_signals(forms.examples(segments), batch))
        assert_same(model(batch).logits, torch.stack(expected))


@pytest.mark.parametrize("form", FORMS)
def test_every_parameter_gets_a_gradient_of_its_own(dataset, form):
    model, batcher = random_network(dataset, FORMS[form])
    (segments,) = dataset.training(0, 0)
    loss_of(model(training_batch(batcher, segments)), segments).backward()
    named = dict(model.named_parameters(remove_duplicate=False))
    assert len({weight.data_ptr() for weight in named.values()}) == len(named)
    assert not [name for name, weight in named.items() if weight.grad.abs().max() < 1e-12]


@pytest.mark.parametrize("form", ["din taught", "dien paper", "aigru", "pooling"])
def test_more_padding_changes_no_score_loss_or_statistic(dataset, tmp_path, monkeypatch, form):
    def outcome(segments):
        model, batcher = random_network(dataset, FORMS[form])
        output = model(training_batch(batcher, segments))
        found = [output.logits, loss_of(output, segments), *model.buffers()]
        return torch.cat([values.flatten() for values in found])

    (everything,) = dataset.training(0, 0)
    short = everything.take(np.flatnonzero(everything.histories[0].lengths < 4))
    expected = outcome(short)
    storage.write_segments(Segments.concatenate([short, everything]), tmp_path / "wider.parquet")
    for module in batch_module, products:
        monkeypatch.setattr(module, "rounded_up", lambda rows: rows + 1000)
    padded = storage.read_segments(tmp_path / "wider.parquet").slice(0, len(short))
    assert_same(outcome(padded), expected)


@pytest.mark.parametrize("form", ["din", "dien", "din taught", "dien authors"])
def test_bfloat16_products_stay_near_the_exact_ones(dataset, form):
    model, batcher = random_network(dataset, FORMS[form])
    segments, model = some_segments(dataset, 0), model.float()
    batch, found = batcher(segments, np.random.default_rng(0)), []
    for dtype in torch.float32, torch.bfloat16:
        gradients = torch.autograd.grad(loss_of(model(batch, dtype), segments), model.parameters())
        found.append(torch.cat([gradient.flatten() for gradient in gradients]))
    assert 0 < (found[0] - found[1]).norm() < 0.15 * found[0].norm()


def test_sizes_are_set_per_feature(dataset):
    model, _ = random_network(dataset, FORMS["din, sizes"])
    tables = [table for table in model.modules() if isinstance(table, embeddings.Table)]
    names = {field.slot: field.name for field in (*model.items.fields, *model.others.fields)}
    sizes = {names[table.slot]: table.weight.shape[1] for table in tables}
    assert sizes == {"item": 3, "category": 2, "tags": 5, "shelf": 2, "city": 1, "device": 2}
