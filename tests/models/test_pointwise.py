import pytest
import torch
from torch.nn import functional

from hyperinr.models.pointwise import Pointwise


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("side", [3, 40])  # below and above the size at which oneDNN takes over
def test_it_is_a_1x1_convolution_with_and_without_gradients(relu, side):
    torch.manual_seed(0)
    layer, features = Pointwise(16, 32, relu=relu), torch.randn(2, 16, side, side + 1, requires_grad=True)
    expected = functional.conv2d(features, layer.weight, layer.bias)
    expected = expected.relu() if relu else expected

    with torch.no_grad():
        torch.testing.assert_close(layer(features), expected)
    found = layer.requires_grad_(False)(features)
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), features) for one in (found, expected)))
