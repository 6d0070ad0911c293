"""What every registered backbone and hypernetwork must do. A new one is tested by being registered."""

import pytest
import torch

import examples.gaussian
import examples.mlp_mixer  # noqa: F401 (importing them registers them)
import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.inr.one_cell import pixel_centres
from hyperinr.io.images.resizing import resize
from hyperinr.metrics.pixels import psnr, psnr_from_mse
from hyperinr.models.architecture import Architecture

SIZE = 16
SMALL = {"patch": 8, "width": 16, "blocks": 1, "encoder_blocks": 1}
BACKBONES = hyperinr.Backbone.registry.names()
CASES = [("local", kind) for kind in BACKBONES] + [("global", kind) for kind in BACKBONES]
CASES += [
    (layout, "siren")
    for layout in hyperinr.Hypernetwork.registry.names()
    if layout not in ("local", "global")
]
CASES += [("codec", "siren")]


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """The tolerances are tighter than bfloat16, which a codec uses where the CPU has it."""
    monkeypatch.setenv("HYPERINR_FLOAT32", "1")


@pytest.fixture(scope="module")
def images(smoke_data):
    return resize(PreparedData.open(smoke_data).batch("train", slice(None)), (SIZE, SIZE)).clamp(0, 1)


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def model(request, images):
    """Trained from random weights, so that no closed form does the learning for it."""
    layout, kind = request.param
    chosen = {"task": "compression"} if layout == "codec" else {"layout": layout}
    entry = Architecture.parse({**chosen, "backbone": {"kind": kind, "depth": 2}, **SMALL}, strict=False)
    train = {"steps": 64, "batch_size": 16, "learning_rate": 0.004, "warm_up_steps": 5, "init": "random"}
    return hyperinr.train(entry.dump() | {"train": train}, images[8:], validation=images[:8], device="cpu")


def test_it_learns_to_tell_images_apart(model, images):
    held_out, mean = images[:8], images[8:].mean(dim=0, keepdim=True)

    own = psnr(model(held_out).render(), held_out).mean()

    assert own > psnr(mean.expand_as(held_out), held_out).mean() + 3


def test_it_renders_alike_in_tiles_and_at_points(model, images):
    field, size = model(images[:2]), (40, 24)
    whole = field.render(size)

    points = field(pixel_centres(size, range(40), range(24), field.device)).mT.unflatten(-1, size)

    torch.testing.assert_close(field.render(size, tile=7), whole, atol=1e-4, rtol=0)
    torch.testing.assert_close(points, whole, atol=1e-4, rtol=0)
    torch.testing.assert_close(field[1].render(size), whole[1:], atol=1e-4, rtol=0)


def test_it_and_its_fields_save_and_load(model, images, tmp_path):
    expected = model(images[:2], model.levels).render()
    model.save(tmp_path / "model")
    model(images[:2], model.levels)[1].save(tmp_path / "a.inr")

    loaded = hyperinr.load(tmp_path / "model")

    torch.testing.assert_close(loaded.generate(loaded.encode(images[:2])).render(), expected)
    torch.testing.assert_close(
        hyperinr.Field.load(tmp_path / "a.inr", model=loaded).render(), expected[1:], atol=5e-3, rtol=0
    )


def test_refinement_gains_and_reports_the_error_of_its_render(model, images):
    targets, errors = images[:2], []
    field = model(targets)

    refined = hyperinr.refine(field, targets, 8, lambda _, error: errors.append(psnr_from_mse(error)))

    torch.testing.assert_close(errors[0], psnr(field.render(), targets), atol=0.01, rtol=0)
    torch.testing.assert_close(errors[-1], psnr(refined.render(), targets), atol=0.05, rtol=0)
    assert (errors[-1] > errors[0] + 1).all()


@pytest.mark.parametrize("kind", BACKBONES)
def test_it_fits_one_image_with_no_hypernetwork(kind, images):
    image = images[:1]

    fitted = hyperinr.fit(image, backbone=kind, steps=100).render()

    assert psnr(fitted, image) > psnr(image.mean(dim=(2, 3), keepdim=True).expand_as(image), image) + 4
