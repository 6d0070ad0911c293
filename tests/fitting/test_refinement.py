import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import hyperinr
from hyperinr.errors import UsageError
from hyperinr.fitting import many_cells, one_cell, refinement
from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.backbones.ffsiren import FfSiren
from hyperinr.inr.lattice import Lattice
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.one_cell import OneCellField
from hyperinr.inr.weights import HeldWeights
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr, psnr_from_mse

KINDS = Backbone.registry.names()
LAYOUTS = ("local", "global")


def smooth_images(count, size=(32, 32)):
    return resize(torch.rand(count, 3, 4, 4, generator=torch.Generator().manual_seed(0)), size).clamp(0, 1)


def curve(field, images, steps, **options):
    """The refined field, and the PSNR (steps + 1, batch) that was reported on the way."""
    errors = []
    refined = hyperinr.refine(field, images, steps, lambda step, error: errors.append(error), **options)
    return refined, psnr_from_mse(torch.stack(errors))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_backbone_gains_more_than_with_adam_and_nothing_given_changes(make_model, kind, layout):
    model, images = make_model(layout=layout, backbone={"kind": kind}), smooth_images(2)
    field, model_hash = model(images), model.weights_hash()
    before = field.render()

    results = [curve(field, images, 8, method=method) for method in ("preconditioned", "adam")]

    for refined, reported in results:
        assert (reported[-1] > reported[0] + 0.1).all() and (reported.diff(dim=0) >= 0).all()
        torch.testing.assert_close(reported[0], psnr(before, images), atol=0.01, rtol=0)
        torch.testing.assert_close(reported[-1], psnr(refined.render(), images), atol=0.1, rtol=0)
    assert (results[0][1][-1] > results[1][1][-1] + 3).all()
    assert torch.equal(field.render(), before) and torch.equal(images, smooth_images(2))
    assert model.weights_hash() == model_hash


@pytest.mark.parametrize("method", refinement.METHODS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_image_is_refined_as_it_would_be_alone(make_model, layout, method):
    model, images = make_model(layout=layout), smooth_images(3)
    images[0], images[2] = 0.5, images[2].round()  # one is done at once, and one is hard

    together = hyperinr.refine(model(images), images, steps=5, method=method)[1]
    alone = hyperinr.refine(model(images[1:2]), images[1:2], steps=5, method=method)

    torch.testing.assert_close(together.render(), alone.render(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_best_step_is_kept(make_model, layout):
    field = make_model(layout=layout)(smooth_images(1))

    refined = hyperinr.refine(field, (field.render() + 0.01).clamp(0, 1), steps=3, method="adam", rate=1e4)

    torch.testing.assert_close(refined.render(), field.render())


def test_a_step_that_fails_is_taken_back_for_that_image_alone(make_model, monkeypatch):
    images, propose = smooth_images(2), one_cell.OneCell.propose
    field = make_model(layout="global")(images)
    undisturbed = curve(field, images, 5)[1]

    def spoil(problem, errors, step):
        direction, change = propose(problem, errors, step)
        if step == 1:
            direction[0][0] = torch.nan
        return direction, change

    monkeypatch.setattr(one_cell.OneCell, "propose", spoil)
    reported = curve(field, images, 5)[1]

    assert reported[1, 0] == reported[2, 0] < reported[5, 0]
    torch.testing.assert_close(reported[:, 1], undisturbed[:, 1])


@pytest.mark.parametrize("method", refinement.METHODS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_tiles_do_not_change_the_result(make_model, monkeypatch, layout, method):
    images = smooth_images(1, (5, 301))
    field = make_model(layout=layout, image_size=(5, 301))(images)
    whole = hyperinr.refine(field, images, steps=3, method=method).render()
    monkeypatch.setattr(many_cells, "TILE", 17)
    monkeypatch.setattr(one_cell, "TILE_UNITS", 1)
    monkeypatch.setattr(one_cell, "KEPT_UNITS", 1)

    tiled = hyperinr.refine(field, images, steps=3, method=method).render()

    torch.testing.assert_close(tiled, whole, atol=1e-3, rtol=0)


@given(st.integers(1, 23), st.integers(1, 23), st.sampled_from([1, 3]), st.sampled_from([1, 2]))
def test_local_fields_of_any_size_soon_hold_their_pixels(make_model, height, width, channels, cell):
    images = torch.rand(1, channels, height, width, generator=torch.Generator().manual_seed(0))
    field = make_model(channels=channels, cell=cell, patch=4, latent=2)(images)

    assert psnr(hyperinr.refine(field, images, steps=10).render(), images) > 70


def test_the_shipped_model_gets_better_between_the_pixels_too():
    truth = torch.from_numpy(data.astronaut()[64:192, 160:288]).permute(2, 0, 1)[None] / 255
    small = shrink(truth, (64, 64))
    field = hyperinr.load()(small)

    refined, reported = curve(field, small, 20)

    assert len(reported) == 21 and reported[10] == 100
    enlarged = field.render((128, 128)), resize(small, (128, 128)), refined.render((128, 128))
    before, bicubic, after = (psnr(result, truth) for result in enlarged)
    assert after > max(before, bicubic)


@pytest.mark.parametrize("size", [(32, 32), (40, 37)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_residual_field_is_refined_on_a_larger_image(make_model, layout, size):
    images = smooth_images(1, size).round()
    backbone = {"width": 48, "depth": 2, "frequency": 30}
    settings = {"backbone": backbone} if layout == "global" else {"lowest_scale": 2, "scale": 4}
    field = make_model(layout=layout, task="super_resolution", **settings)(shrink(images, (16, 16)))

    refined, reported = curve(field, images, 8)

    assert reported[-1] > reported[0] + 3
    torch.testing.assert_close(reported[-1], psnr(refined.render(size), images), atol=0.1, rtol=0)
    with pytest.raises(UsageError, match="refine it on a larger image"):
        hyperinr.refine(field, field.base)


def test_the_shipped_upscaler_is_refined_at_a_fractional_scale():
    images = smooth_images(1, (40, 40)).round()

    reported = curve(hyperinr.load("photos-sr")(shrink(images, (16, 16))), images, 10)[1]

    assert reported[-1] > reported[0] + 15


@pytest.mark.parametrize("kind", [*KINDS, "lattice", "residual"])
def test_derivatives_agree_with_autograd(make_model, kind):
    torch.manual_seed(0)
    images = smooth_images(2, (8, 12))
    if kind == "lattice":
        matrix = Lattice(torch.tensor([1.0, 4.0]), torch.tensor([1.0, 4.0, 7.0])).matrix
        backbone = FfSiren(width=8, depth=2)
        layers = [layer.repeat(2, 1, 1, 1, 1) for layer in backbone.initial_layers(3, matrix)]
        field = OneCellField(Mlp(backbone, matrix, 3), HeldWeights(layers), (8, 12))
    elif kind == "residual":
        model = make_model(layout="global", image_size=(8, 12), task="super_resolution")
        field = model(shrink(images, (4, 6)))
    else:
        field = make_model(layout="global", image_size=(8, 12), backbone={"kind": kind, "depth": 2})(images)
    problem = one_cell.OneCell(field, (8, 12))
    weights = problem.start()

    def render(*weights):
        return field.with_layers(problem.layers(weights)).render((8, 12))

    errors = images - problem.render(weights)
    direction, change = problem.propose(errors, 0)

    rendered, gradient = torch.autograd.functional.vjp(render, tuple(weights), errors)
    expected = torch.autograd.functional.jvp(render, tuple(weights), tuple(direction))[1]
    torch.testing.assert_close(images - errors, rendered)
    torch.testing.assert_close(problem.gradient(errors), list(gradient), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(change, expected, atol=1e-3 * expected.abs().max(), rtol=0)


@pytest.mark.parametrize("method", refinement.METHODS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_works_inside_inference_mode(make_model, layout, method):
    model, images = make_model(layout=layout), smooth_images(1)

    with torch.inference_mode():
        field = model(images.clone())
        refined = hyperinr.refine(field, images.clone(), steps=3, method=method)

    assert psnr(refined.render(), images) > psnr(field.render(), images)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": smooth_images(1, (16, 16))}, "field is 32x32, and the image 16x16"),
        ({"images": smooth_images(2)}, "holds 1 images, and 2"),
        ({"steps": -1}, "for -1 steps"),
        ({"steps": 2.5}, "for 2.5 steps"),
        ({"method": "sgd"}, "preconditioned or adam"),
        ({"rate": 0.1}, "Only the method adam"),
        ({"method": "adam", "rate": 0}, "above 0"),
    ],
)
def test_wrong_arguments_are_named(make_model, options, message):
    with pytest.raises(UsageError, match=message):
        hyperinr.refine(make_model()(smooth_images(1)), **{"images": smooth_images(1)} | options)
