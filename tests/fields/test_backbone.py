import math

import pytest
import torch

from hyperinr.fields.backbone import KINDS, Backbone, fourier_matrix


def plain_mlp(kind, frequency, fourier, layers, points):
    """One image, written the usual way."""
    units = points
    if fourier is not None:
        units = torch.cat([torch.sin(points @ fourier.T), torch.cos(points @ fourier.T)], dim=1)
    for index, layer in enumerate(layers):
        units = torch.nn.functional.linear(units, layer[:, :-1], layer[:, -1])
        if index == len(layers) - 1:
            return units
        if kind in ("relu", "fourier"):
            units = units.relu()
        else:
            units = torch.sin((frequency if kind == "siren" and index == 0 else 30) * units)


@pytest.mark.parametrize("kind", KINDS)
def test_the_batched_pass_equals_a_plain_mlp(kind):
    torch.manual_seed(0)
    backbone = Backbone(kind, 7.0, fourier_matrix(kind, 12, 7.0))
    images = [backbone.initial_layers(12, 3, 3) for _ in range(4)]
    for layers in images:
        layers[1] = images[0][1]
    batched = [
        images[0][1] if index == 1 else torch.stack(same)
        for index, same in enumerate(zip(*images, strict=True))
    ]
    points = torch.rand(50, 2) * 2 - 1

    result = backbone(batched, points.T)

    for layers, colours in zip(images, result, strict=True):
        expected = plain_mlp(kind, 7.0, backbone.fourier, layers, points)
        torch.testing.assert_close(colours.T, expected, atol=2e-5, rtol=1e-4)


def test_a_siren_starts_within_sitzmanns_bounds_and_keeps_its_spread_through_depth():
    torch.manual_seed(0)
    backbone = Backbone("siren", 30.0)
    layers = backbone.initial_layers(256, 6, 3)

    assert layers[0].abs().max() == pytest.approx(1 / 2, rel=0.02)
    assert layers[3].abs().max() == pytest.approx(math.sqrt(6 / 256) / 30, rel=0.01)
    last_units = backbone([*layers[:-1], torch.eye(256, 257)], torch.rand(2, 1000) * 2 - 1)
    assert 0.55 < last_units.std() < 0.75


def test_coordinates_stay_float32_under_mixed_precision():
    torch.manual_seed(0)
    backbone = Backbone("siren", 30.0)
    layers, points = backbone.initial_layers(8, 2, 1), torch.rand(2, 100)

    with torch.autocast("cpu", torch.bfloat16):
        mixed = backbone(layers, points)

    assert torch.equal(mixed, backbone(layers, points))
