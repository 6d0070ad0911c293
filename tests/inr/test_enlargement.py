import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr import Field
from hyperinr.inr import tiling
from hyperinr.inr.backbones.siren import Siren
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.io.images.resizing import resize

SMALL = torch.rand(2, 3, 21, 17, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def field(make_model):
    return make_model(task="super_resolution", lowest_scale=2, scale=4, dense=True)(SMALL)


def test_scale_one_gives_back_a_copy_of_the_input(field):
    assert torch.equal(field.render(), SMALL)
    assert field.render().data_ptr() != SMALL.data_ptr()


@pytest.mark.parametrize(
    ("size", "whole"), [((23, 19), (42, 34)), ((52, 42), (63, 51)), ((21, 60), (42, 68))]
)
def test_a_fraction_is_filtered_from_the_next_whole_scale(field, size, whole):
    torch.testing.assert_close(field.render(size), resize(field.render(whole), size), atol=1e-5, rtol=0)


@given(height=st.integers(21, 120), width=st.integers(17, 120), tile=st.integers(12, 50))
def test_tiles_leave_no_trace_at_any_scale(field, height, width, tile):
    size = height, width

    torch.testing.assert_close(field[0].render(size, tile=tile), field[0].render(size), atol=1e-5, rtol=0)


@pytest.mark.parametrize(("scale", "coarseness"), [(1, 1), (2, 1), (3, 1 / 3), (4, 0), (16, 0)])
def test_the_pixel_size_stays_within_the_trained_range(scale, coarseness):
    backbone = Mlp(Siren(), scales=(2, 4), zoom=torch.ones(4, 1))

    assert backbone.at_scale(scale).coarseness == pytest.approx(coarseness)


@pytest.mark.parametrize(("scale", "is_finest"), [(2, False), (4, True), (5, True)])
def test_points_are_those_of_the_finest_render(field, scale, is_finest):
    size = 21 * scale, 17 * scale
    points = field(pixel_centres(size, range(size[0]), range(size[1]), field.device))

    assert torch.allclose(points.mT.unflatten(2, size), field.render(size), atol=1e-4) == is_finest


@pytest.mark.parametrize("size", [(21, 17), (42, 34), (50, 50)])
def test_a_saved_field_keeps_its_scales(field, tmp_path, size):
    field.save(tmp_path / "a.inr")

    torch.testing.assert_close(
        Field.load(tmp_path / "a.inr").render(size), field.render(size), atol=1e-3, rtol=0
    )


def test_a_batch_that_is_split_gives_the_same_images(make_model, monkeypatch):
    model, images = make_model(), SMALL.repeat(3, 1, 1, 1)[:5] * torch.linspace(0.2, 1, 5).view(5, 1, 1, 1)
    whole = model(images).render((30, 30))
    monkeypatch.setattr(tiling, "BATCH_PIXELS", 2 * 21 * 17)

    torch.testing.assert_close(model.renderer((30, 30))(images), whole)
