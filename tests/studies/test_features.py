import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.models import vectors as module
from hyperinr.models.vectors import features, pooled, pooled_apart


def test_pooling_averages_cells_first():
    grid = torch.arange(16.0).view(1, 4, 2, 2)
    assert pooled([grid]).tolist() == [list(range(16))]
    assert pooled([grid[:, :1], grid[:, 1:]], 15).tolist() == [[1.5, 5.5, 9.5, 13.5]]


def test_a_wide_layer_does_not_drown_a_narrow_one():
    layers = torch.arange(1210.0).view(1, -1, 1, 1).split([1000, 10, 200], dim=1)
    parts = pooled_apart(layers, 110)
    assert [part.shape[1] for part in parts] == [50, 10, 50]
    for part, layer in zip(parts, layers, strict=True):
        assert len(part.unique()) == part.numel() and torch.isin(part, layer).all()
    assert parts[0].min() < 200 and parts[0].max() > 800


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=4),
    st.integers(1, 9),
    st.integers(1, 9),
    st.integers(1, 300),
)
def test_pooling_is_linear_and_meets_the_limit_one_image_at_a_time(widths, rows, columns, limit):
    first, second = torch.rand(2, 1, sum(widths), rows, columns, generator=torch.Generator().manual_seed(0))
    together = pooled(torch.cat([first, second, first - 2 * second]).split(widths, dim=1), limit)
    assert min(limit, sum(widths)) <= together.shape[1] <= limit
    torch.testing.assert_close(together[1:2], pooled(second.split(widths, dim=1), limit))
    torch.testing.assert_close(together[2], together[0] - 2 * together[1])


@pytest.mark.parametrize("layout", ["local", "global"])
def test_features_are_the_latent_and_the_weights_that_render(make_model, monkeypatch, layout):
    monkeypatch.setattr(module, "WEIGHTS_AT_ONCE", 1)
    model = make_model(layout=layout, image_size=(16, 16))
    images = torch.rand(3, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    field = model(images)
    assert torch.equal(features(model, images), model.encode(images).flatten(1))
    own = torch.cat([layer.flatten(1) for layer in field.own_weights()], dim=1)
    assert own.shape[1] == field.weight_count
    torch.testing.assert_close(features(model, images, "weights").sort().values, own.sort().values)
