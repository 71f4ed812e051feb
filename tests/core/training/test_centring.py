import copy

import pytest
import torch
from torch import nn

from recsys_core.models.network import Network
from recsys_core.recipe.modelling import Model, Training
from recsys_core.training.centring import Centring
from recsys_core.training.trainer import Trainer
from tests.core.data import logs
from tests.core.models import forms


@pytest.mark.parametrize("signals", [0, 3])
def test_a_layer_learns_as_it_would_from_centred_signals(signals):
    torch.manual_seed(0)
    x, y = torch.randn(50, 5).double() + 4, torch.randn(50, 2).double()
    centred = torch.cat([x[:, : 5 - signals], (x - x.mean(dim=0))[:, 5 - signals :]], dim=1)
    layer = nn.Linear(5, 2).double()
    twin = copy.deepcopy(layer)
    centring = Centring(layer, x[:, 5 - signals :])
    adam = torch.optim.Adam([*layer.parameters(), *twin.parameters()], lr=0.1)
    for _ in range(5):
        adam.zero_grad()
        ((layer(x) - y) ** 2 + (twin(centred) - y) ** 2).mean().backward()
        with centring.centred():
            adam.step()
        torch.testing.assert_close(layer(x), twin(centred))


@pytest.mark.parametrize(("roles", "centred"), [(logs.LABELLED, True), (logs.ROLES, False)])
def test_a_labelled_log_alone_starts_from_centred_signals(tmp_path, roles, centred):
    dataset, model = forms.rich_dataset(tmp_path, roles), Model(kind="din")
    trainer = Trainer(dataset, model, Training(device="cpu"))
    torch.manual_seed(0)
    plain = Network(trainer.batcher.inputs(), model).first
    (segments,) = dataset.training(0, 0)
    origin = trainer.batcher(segments).rows["signals"].mean(dim=0) * centred
    x = nn.functional.pad(origin, (plain.in_features - len(origin), 0))
    torch.testing.assert_close(trainer.network.first(x), plain.bias)
