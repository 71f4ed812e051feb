import numpy as np
import pytest
import torch

from recsys_core.models.batch import Index
from recsys_core.models.embeddings import Table
from recsys_core.models.inputs import Field
from recsys_core.models.layers import Dice
from recsys_core.models.recurrence import Gru
from recsys_core.recipe.modelling import Model


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_dice_learns_the_statistics_of_real_rows_in_training_only():
    dice, x = Dice(3), torch.randn(500, 3) * torch.tensor([1, 2, 3]) + 5
    for _ in range(200):
        dice(torch.cat([x, torch.full((99, 3), 1e6)]), real=500)
    dice.eval()(x * 0, real=500)
    torch.testing.assert_close(dice.mean, x.mean(dim=0))
    torch.testing.assert_close(dice.var, x.var(dim=0, correction=0))


@pytest.mark.parametrize("update_gate", [True, False], ids=["augru", "agru"])
def test_zero_attention_leaves_the_state_unchanged(update_gate):
    attention = torch.tensor([0, 0.7, 0, 0, 0.2])
    states = Gru(4, update_gate)(
        torch.randn(5, 4), Index(np.arange(5), 5, torch.device("cpu")), [1] * 5, attention
    )
    moved = (states.diff(dim=0, prepend=torch.zeros(1, 4)) != 0).any(dim=1)
    assert moved.tolist() == (attention > 0).tolist()


def table(codes, **options):
    return Table(Field("item", "item", of_item=True, codes=codes), Model(kind="din", **options))


def test_id_dropout_trains_the_unknown_vector_and_never_padding():
    ids = table(10, id_dropout=0.25)
    for codes in torch.full((4000,), 5), torch.tensor([[5, 0]] * 4000):
        (gradient,) = torch.autograd.grad(ids(codes)[:, 0].mean(), ids.weight)
        assert gradient[:, 0].tolist() == pytest.approx(
            [0, 0.25, 0, 0, 0, 0.75, *[0] * 4], abs=0.03
        )


@pytest.mark.parametrize("codes", [10, 1000], ids=["small table", "large table"])
def test_several_ids_are_the_mean_of_their_capped_vectors(codes):
    ids = table(codes, max_norm=2).eval()
    with torch.no_grad():
        ids.weight[2:4] = 0
        ids.weight[2, 0], ids.weight[3, 1] = 1, 8
    found = ids(torch.tensor([[2, 3, 0], [3, 3, 2], [0, 0, 0]]))[:, :2]
    torch.testing.assert_close(found, torch.tensor([[1 / 2, 1], [1 / 3, 4 / 3], [0, 0]]))
