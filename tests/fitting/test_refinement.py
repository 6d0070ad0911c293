import pytest
import torch

import hyperinr
from hyperinr.errors import UsageError
from hyperinr.evaluation.metrics import psnr, psnr_from_mse
from hyperinr.fields.backbone import KINDS
from hyperinr.fitting import refinement
from hyperinr.images.resizing import resize


def smooth_images(count, size=(32, 32)):
    return resize(torch.rand(count, 3, 4, 4, generator=torch.Generator().manual_seed(0)), size).clamp(0, 1)


@pytest.mark.parametrize("layout", ["local", "global"])
@pytest.mark.parametrize("kind", KINDS)
def test_refining_improves_every_backbone_and_leaves_the_field_alone(make_model, kind, layout):
    images, errors = smooth_images(2), []
    field = make_model(layout=layout, backbone={"kind": kind})(images)
    before = field.render()

    refined = hyperinr.refine(field, images, steps=15, on_step=lambda step, error: errors.append(error))

    assert (psnr(refined.render(), images) > psnr(before, images) + 0.1).all()
    assert torch.equal(field.render(), before)
    torch.testing.assert_close(psnr_from_mse(errors[0]), psnr(before, images))
    torch.testing.assert_close(psnr_from_mse(errors[15]), psnr(refined.render(), images))


@pytest.mark.parametrize("layout", ["local", "global"])
def test_an_image_is_refined_as_it_would_be_alone(make_model, layout):
    model, images = make_model(layout=layout), smooth_images(3)

    together = hyperinr.refine(model(images), images, steps=5)[1]
    alone = hyperinr.refine(model(images[1:2]), images[1:2], steps=5)

    torch.testing.assert_close(together.render(), alone.render(), atol=1e-3, rtol=0)


def test_the_best_step_is_kept(make_model, monkeypatch):
    monkeypatch.setattr(refinement, "CELL_RATE", 100.0)
    field = make_model()(smooth_images(1))

    refined = hyperinr.refine(field, (field.render() + 0.01).clamp(0, 1), steps=3)

    torch.testing.assert_close(refined.render(), field.render())


def test_tiles_do_not_change_the_result(make_model, monkeypatch):
    images = smooth_images(1, (37, 50))
    field = make_model()(images)
    whole = hyperinr.refine(field, images, steps=4).render()
    monkeypatch.setattr(refinement, "TILE", 15)

    torch.testing.assert_close(hyperinr.refine(field, images, steps=4).render(), whole, atol=1e-3, rtol=0)


def test_it_works_inside_inference_mode(make_model):
    model, images = make_model(), smooth_images(1)

    with torch.inference_mode():
        field = model(images.clone())
        refined = hyperinr.refine(field, images.clone(), steps=3)

    assert psnr(refined.render(), images) > psnr(field.render(), images)


def test_the_images_must_be_the_fields_own_size(make_model):
    with pytest.raises(UsageError, match="field is 32x32, and the image 16x16"):
        hyperinr.refine(make_model()(smooth_images(1)), smooth_images(1, (16, 16)))
