import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.errors import HyperinrError
from hyperinr.inr.backbones.relu import Relu
from hyperinr.inr.grid import GridField
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.inr.residual import ResidualField
from hyperinr.inr.weights import HeldWeights
from hyperinr.io.images.resizing import resize

sides = st.integers(1, 40)
MODELS = [
    {},
    {"cell": 4, "patch": 8, "latent": 12},
    {"cell": 3, "patch": 6, "latent": 9},
    {"task": "super_resolution"},
]


def noise(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0))


def at_pixel_centres(field, size):
    coords = pixel_centres(size, range(size[0]), range(size[1]), field.device)
    return field(coords).mT.unflatten(-1, size)


def constant_cells(values, cell):
    """Each cell's network is the constant in `values` (rows, columns)."""
    last = torch.stack([torch.zeros_like(values), values], dim=-1)[None, :, :, None]
    size = values.shape[0] * cell, values.shape[1] * cell
    return GridField(Mlp(Relu()), HeldWeights([torch.zeros(1, 3), last]), size, cell)


def test_two_cells_blend_with_a_smoothstep_between_their_centres():
    field = constant_cells(torch.tensor([[0.0, 1.0]]), cell=4)

    # Centres lie at x = 2 and 6; pixel 2 is 1/8 of the way, where 3t^2 - 2t^3 = 11/256.
    expected = torch.tensor([0, 0, 11, 81, 175, 245, 256, 256]) / 256
    torch.testing.assert_close(field.render()[0, 0], expected.expand(4, -1))


@given(sides, sides, st.integers(0, 70), st.integers(0, 70), st.sampled_from(MODELS))
def test_points_agree_with_a_render_of_any_larger_size(make_model, height, width, taller, wider, fields):
    field = make_model(**fields)(noise(1, 3, height, width))
    size = height + taller, width + wider
    if isinstance(field, ResidualField):  # other sizes are filtered from these
        size = height * (2 + taller % 4), width * (2 + wider % 4)

    assert field.render().shape == (1, 3, height, width)
    torch.testing.assert_close(at_pixel_centres(field, size), field.render(size), atol=1e-4, rtol=0)


@given(st.sampled_from([1, 2, 2.5, 3]), st.integers(17, 90), st.sampled_from(MODELS))
def test_the_tile_size_changes_no_pixel(make_model, scale, tile, fields):
    field = make_model(**fields)(noise(1, 3, 22, 110))
    size = int(22 * scale), int(110 * scale)

    torch.testing.assert_close(field.render(size, tile=tile), field.render(size), atol=1e-5, rtol=0)


def test_points_across_several_tiles_keep_their_order(make_model):
    field = make_model()(noise(1, 3, 3, 1100))
    order = torch.randperm(3300, generator=torch.Generator().manual_seed(0))

    colours = field(pixel_centres(field.size, range(3), range(1100), field.device)[order])

    torch.testing.assert_close(colours[0].T, field.render()[0].flatten(1)[:, order], atol=5e-4, rtol=0)


@pytest.mark.parametrize("size", [(20, 30), (50, 61), (9, 70)])
@pytest.mark.parametrize("fields", MODELS)
def test_a_crop_is_that_part_of_the_whole_render(make_model, fields, size):
    field = make_model(**fields)(noise(1, 3, 20, 30))

    torch.testing.assert_close(field.render(size, (11, 3, 7, 5)), field.render(size)[..., 3:8, 11:18])


def test_a_crop_of_a_huge_render_costs_only_the_crop(make_model):
    field = make_model()(noise(1, 3, 20, 20))

    zoomed = field.render((2_000_001, 2_000_001), crop=(1_000_000, 1_000_000, 1, 1))

    torch.testing.assert_close(zoomed.flatten(), field(torch.zeros(1, 2)).flatten())


def test_values_and_slopes_are_continuous_across_cells(make_model):
    field = make_model()(noise(1, 3, 8, 8))
    x = torch.arange(-7, 8) / 8  # every cell's centre and border

    def sample(shift):
        coords = torch.stack([x + shift, torch.full_like(x, 0.1)], dim=1).requires_grad_()
        colours = field(coords)
        return colours.detach(), torch.autograd.grad(colours.sum(), coords)[0]

    (left, left_slope), (right, right_slope) = sample(-1e-5), sample(1e-5)
    torch.testing.assert_close(left, right, atol=1e-3, rtol=0)
    torch.testing.assert_close(left_slope, right_slope, atol=0.01 * left_slope.abs().max().item(), rtol=0)


@pytest.mark.parametrize("fields", [*MODELS, {"layout": "global"}])
def test_gradients_match_finite_differences(make_model, fields):
    field = make_model(**fields)(noise(1, 3, 32, 32))
    coords = (noise(20, 2).double() * 1.8 - 0.9).requires_grad_()

    (gradient,) = torch.autograd.grad(field(coords).sum(), coords)

    for axis, step in enumerate(2e-4 * torch.eye(2)):
        slope = (field(coords + step) - field(coords - step)).sum(dim=(0, 2)) / 4e-4
        torch.testing.assert_close(gradient[:, axis].float(), slope, atol=0.05, rtol=0.02)


def test_rendering_below_the_native_size_does_not_alias():
    stripes = constant_cells((torch.arange(90) % 2).float().expand(9, -1), cell=1)

    assert at_pixel_centres(stripes, (3, 30)).std() > 0.45
    assert (stripes.render((3, 30))[..., 2:-2] - 0.5).abs().max() < 0.02


@given(sides, sides, st.integers(8, 64))
def test_a_smaller_render_is_the_native_one_resized(make_model, height, width, tile):
    field = make_model()(noise(1, 3, 41, 43))

    expected = resize(field.render(), (height, width))
    torch.testing.assert_close(field.render((height, width), tile=tile * 2), expected, atol=2e-5, rtol=0)


def test_a_picture_taller_than_a_tile_is_the_rounded_render(make_model):
    field = make_model()(noise(1, 3, 300, 4))

    expected = (255 * field.render((600, 8))[0, :, 20:, 1:6].clamp(0, 1)).permute(1, 2, 0)
    assert (torch.from_numpy(field.picture((600, 8), (1, 20, 5, 580)).pixels) - expected).abs().max() < 0.51


@given(sides, sides, st.integers(0, 60), st.integers(0, 60))
def test_a_zero_residual_gives_bicubic(height, width, taller, wider):
    base = noise(1, 1, height, width)
    field = ResidualField(constant_cells(torch.zeros(height, width), cell=1), base, bound=1)
    size = height + taller, width + wider

    torch.testing.assert_close(field.render(size), resize(base, size), atol=2e-5, rtol=0)


def test_the_residual_is_bounded():
    field = ResidualField(
        constant_cells(torch.full((2, 2), 1e6), cell=1), base=torch.zeros(1, 1, 2, 2), bound=0.25
    )

    torch.testing.assert_close(field.render((5, 5)), torch.full((1, 1, 5, 5), 0.25))


@pytest.mark.parametrize("fields", [*MODELS, {"layout": "global"}])
def test_an_image_of_a_batch_renders_as_it_does_alone(make_model, fields):
    model, images = make_model(**fields), noise(3, 3, 32, 32)

    torch.testing.assert_close(model(images)[-1].render(), model(images[2:]).render(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("size", "crop", "cause"),
    [
        ((0, 4), None, "at least one pixel"),
        ((8.5, 8), None, "two whole numbers"),
        (None, (6, 0, 4, 4), "not inside"),
        ((10**5, 10**5), None, "limit"),
    ],
)
def test_impossible_renders_are_refused(size, crop, cause):
    with pytest.raises(HyperinrError, match=cause):
        constant_cells(torch.zeros(2, 2), cell=4).render(size, crop)
