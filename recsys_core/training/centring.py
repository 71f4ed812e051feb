"""Learning as if the tower's signals had a mean of zero.

    W (x - mean) + b'  =  W x + b        where  b' = b + W mean

Adam steps on W and b'. The network keeps W and b, so that a saved model needs no mean.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class Centring:
    def __init__(self, layer: nn.Linear, signals: Tensor) -> None:
        """`signals` are some rows' values of the layer's last inputs. The layer is untrained."""
        self.layer, self.mean = layer, layer.weight.new_zeros(layer.in_features)
        self.mean[layer.in_features - signals.shape[1] :] = signals.mean(dim=0)
        self._move_bias(-1)

    @contextmanager
    def centred(self) -> Iterator[None]:
        """Meanwhile the layer holds W and b', and their gradients."""
        weight, bias = self.layer.weight, self.layer.bias
        if weight.grad is not None and bias.grad is not None:
            weight.grad.addr_(bias.grad, self.mean, alpha=-1)
        self._move_bias(1)
        yield
        self._move_bias(-1)

    @torch.no_grad()
    def _move_bias(self, sign: int) -> None:
        self.layer.bias.addmv_(self.layer.weight, self.mean, alpha=sign)
