from itertools import product

import pytest
import torch

from recsys_core.models import products
from recsys_core.models.products import add_linear, linear


@pytest.fixture(autouse=True)
def every_product_is_large(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(products, "_MANY_PRODUCTS", 0)
    monkeypatch.setattr(products, "_MANY_IN_TRAINING", 0)


def plainly(x, weight, other, relu):
    y = x @ weight.T + other
    return y.relu() if relu else y


def in_place(x, weight, total, relu):
    return add_linear(total.clone(), x, weight, relu)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize(("layer", "rows"), [(linear, 1), (linear, 70), (in_place, 128)])
def test_large_products_and_their_gradients_are_the_plain_ones(layer, rows, relu, dtype):
    """Numbers this small and whole are exact in any precision."""
    for inputs, outputs in product([1, 5, 32], repeat=2):
        other = (outputs,) if layer is linear else (rows, outputs)
        shapes = (rows, inputs), (outputs, inputs), other, (rows, outputs)
        *given, upstream = (torch.randint(-1, 2, shape).to(dtype) for shape in shapes)
        with torch.no_grad():
            assert layer(*given, relu).equal(plainly(*given, relu))
        given = [tensor.requires_grad_() for tensor in given]
        found, expected = (
            [y := way(*given, relu), *torch.autograd.grad(y, given, upstream)]
            for way in (layer, plainly)
        )
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
