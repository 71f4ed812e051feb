"""Adam, which on large embedding tables updates only the rows that a batch touched."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from recsys_core.data.codecs import Vocabulary
from recsys_core.data.encoder import Encoder
from recsys_core.models.embeddings import Table
from recsys_core.models.network import Network
from recsys_core.recipe.modelling import Training


class Optimizer(nn.Module):
    """Its state is buffers, which a checkpoint stores like any weights."""

    steps: Tensor

    def __init__(self, network: Network, encoder: Encoder, settings: Training) -> None:
        super().__init__()
        self.settings = settings
        self.tables, self.layers = tables_and_layers(network)
        self.state: dict[Tensor, list[Tensor]] = {}
        for number, weight in enumerate(network.parameters()):
            self.state[weight] = [*(torch.zeros_like(weight) for _ in "mv"), weight.new_zeros(())]
            for name, value in zip(("mean", "square", "steps"), self.state[weight], strict=True):
                self.register_buffer(f"{name}_{number}", value)
        self.l2: dict[Tensor, Tensor] = {}
        for table in self.tables if network.options.mini_batch_l2 else []:
            vocabulary = encoder.codecs[table.slot]
            assert isinstance(vocabulary, Vocabulary)
            counts = torch.tensor(vocabulary.counts).to(table.weight)
            self.l2[table.weight] = network.options.mini_batch_l2 / counts[:, None]

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        settings = self.settings
        layers = [[w, w.grad, *self.state[w]] for w in self.layers if w.grad is not None]
        _adam(layers, settings.learning_rate)

        tables = [table for table in self.tables if table.weight.grad is not None]
        rate = settings.embedding_rate
        _adam([self._whole(table) for table in tables if not table.sparse], rate)
        for table in tables:
            if table.sparse:
                self._step_rows(table.weight, rate)
        for weight in self.state:
            weight.grad = None

    def _whole(self, table: Table) -> list[Tensor]:
        weight = table.weight
        assert weight.grad is not None
        if weight in self.l2:
            weight.grad.addcmul_(weight, table.touched * self.l2[weight])
        table.touched.zero_()
        return [weight, weight.grad, *self.state[weight]]

    def _step_rows(self, weight: Tensor, rate: float) -> None:
        assert weight.grad is not None
        rows, places = weight.grad._indices()[0].unique(return_inverse=True)
        mean, square, steps = self.state[weight]
        wholes = (weight, mean, square)
        w, m, v = (whole.index_select(0, rows) for whole in wholes)
        gradient = torch.zeros_like(w).index_add_(0, places, weight.grad._values())
        if weight in self.l2:
            gradient += self.l2[weight][rows] * w
        _adam([[w, gradient, m, v, steps]], rate)
        for whole, part in zip(wholes, (w, m, v), strict=True):
            whole.index_copy_(0, rows, part)


def tables_and_layers(network: Network) -> tuple[list[Table], list[nn.Parameter]]:
    tables = [module for module in network.modules() if isinstance(module, Table)]
    embeddings = {table.weight for table in tables}
    return tables, [weight for weight in network.parameters() if weight not in embeddings]


def _adam(states: list[list[Tensor]], rate: float) -> None:
    if states:
        weights, gradients, means, squares, steps = map(list, zip(*states, strict=True))
        # fmt: off
        adam(
            weights, gradients, means, squares, [], steps, fused=True, amsgrad=False,
            beta1=0.9, beta2=0.999, lr=rate, weight_decay=0, eps=1e-8, maximize=False,
        )
        # fmt: on
