"""An upscaler's folded render, against the same weights painted cell by cell."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.inr import grid

UPSCALER = {"task": "super_resolution", "scale": 4, "lowest_scale": 2, "backbone": {"depth": 2}}


def images(height, width):
    return torch.rand(2, 3, height, width, generator=torch.Generator().manual_seed(0))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(2, 7), st.integers(3, 40))
def test_it_gives_the_same_pixels(make_model, height, width, scale, tile):
    field, size = make_model(**UPSCALER)(images(height, width)), (height * scale, width * scale)

    unfolded = field.with_layers(field.layers()).render(size)

    torch.testing.assert_close(field.render(size, tile=tile), unfolded, atol=1e-5, rtol=0)


def test_a_whole_scale_uses_it_and_gets_the_same_gradients(make_model, monkeypatch):
    model = make_model(**UPSCALER).requires_grad_(True)

    def gradients(field):
        return torch.autograd.grad(field.render((15, 21)).square().mean(), list(model.parameters()))

    field = model(images(5, 7))
    expected = gradients(field.with_layers(field.layers()))
    monkeypatch.setattr(grid, "_blend_grid", lambda *_: pytest.fail("painted cell by cell"))

    torch.testing.assert_close(gradients(model(images(5, 7))), expected, atol=1e-6, rtol=1e-3)
