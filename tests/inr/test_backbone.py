import math

import pytest
import torch

from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.backbones.finer import Finer
from hyperinr.inr.backbones.siren import Siren
from hyperinr.inr.mlp import Mlp

# As the papers write them, of z = W x + b and the layer's omega.
ACTIVATIONS = {
    "relu": lambda z, omega: z.relu(),
    "fourier": lambda z, omega: z.relu(),
    "siren": lambda z, omega: torch.sin(omega * z),
    "ffsiren": lambda z, omega: torch.sin(30 * z),
    "finer": lambda z, omega: torch.sin(omega * (z.abs() + 1) * z),
    "wire": lambda z, omega: torch.sin(omega * z) * torch.exp(-((0.25 * omega * z) ** 2)),
}


def plain_mlp(kind, matrix, layers, points):
    """One image, written the usual way."""
    units = points
    if matrix is not None:
        units = torch.cat([torch.sin(points @ matrix.T), torch.cos(points @ matrix.T)], dim=1)
    for index, layer in enumerate(layers):
        units = torch.nn.functional.linear(units, layer[:, :-1], layer[:, -1])
        if index == len(layers) - 1:
            return units
        units = ACTIVATIONS[kind](units, 30 if index else 5)


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_the_batched_pass_equals_a_plain_mlp(kind):
    torch.manual_seed(0)
    backbone = Backbone.registry.get(kind)(width=12, depth=3)
    mlp = Mlp(backbone, backbone.encoding_matrix())
    images = [backbone.initial_layers(3, mlp.matrix) for _ in range(4)]
    for layers in images:
        layers[1] = images[0][1]
    batched = [
        images[0][1] if index == 1 else torch.stack(same)
        for index, same in enumerate(zip(*images, strict=True))
    ]
    points = torch.rand(50, 2) * 2 - 1

    result = mlp(batched, points.T)

    for layers, colours in zip(images, result, strict=True):
        torch.testing.assert_close(
            colours.T, plain_mlp(kind, mlp.matrix, layers, points), atol=2e-5, rtol=1e-4
        )


def test_a_siren_starts_within_sitzmanns_bounds_and_keeps_its_spread_through_depth():
    torch.manual_seed(0)
    backbone = Siren(width=256, depth=6, frequency=30)
    layers = backbone.initial_layers(3, None)

    assert layers[0].abs().max() == pytest.approx(1 / 2, rel=0.02)
    assert layers[3].abs().max() == pytest.approx(math.sqrt(6 / 256) / 30, rel=0.01)
    assert 0.55 < Mlp(backbone).last_units(layers[:-1], torch.rand(2, 1000) * 2 - 1)[:-1].std() < 0.75


def test_finer_spreads_only_its_first_biases():
    torch.manual_seed(0)

    first, second, _ = Finer(width=256, depth=2, bias_range=5).initial_layers(3, None)

    assert first[:, -1].abs().max() == pytest.approx(5, rel=0.02)
    assert first[:, :-1].abs().max() <= 1 / 2 and second.abs().max() < 0.01


def test_coordinates_stay_float32_under_mixed_precision():
    torch.manual_seed(0)
    mlp = Mlp(Siren(width=8, depth=2, frequency=30))
    layers, points = mlp.backbone.initial_layers(1, None), torch.rand(2, 100)

    with torch.autocast("cpu", torch.bfloat16):
        mixed = mlp(layers, points)

    assert torch.equal(mixed, mlp(layers, points))
