"""Hidden pixels have no effect on a fit, a refinement or a model's field, and come out filled."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import hyperinr
from hyperinr.cli.main import main
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.io.images.masks import filled
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr
from hyperinr.studies.inpaint.measure import biharmonic
from hyperinr.tasks.inpainting import Inpainting

PHOTO = shrink(torch.from_numpy(data.astronaut()[:256, 128:384]).permute(2, 0, 1)[None] / 255, (32, 32))
KNOWN = Inpainting().draw_mask(PHOTO, torch.Generator().manual_seed(0))
IMAGES = {"8-bit": PHOTO, "narrow": PHOTO / 17 + 0.1, "grey": PHOTO[:, :1].repeat(1, 3, 1, 1)}
NOISE = torch.rand(PHOTO.shape, generator=torch.Generator().manual_seed(1))
MODELS = {
    "local": {},
    "global": {"layout": "global"},
    "inpainter": {"task": "inpainting"},
    "global inpainter": {"task": "inpainting", "layout": "global"},
}


def assert_blind(run, image):
    first, *others = (run(image.where(KNOWN, hidden)) for hidden in (image, NOISE, torch.nan, 1e30))
    assert first.render().isfinite().all()
    for other in others:
        assert torch.equal(other.render(), first.render())
    return first


@pytest.mark.parametrize("image", IMAGES)
def test_a_fit_is_blind_to_hidden_pixels(image):
    field = assert_blind(lambda one: hyperinr.fit(one, mask=KNOWN, steps=3), IMAGES[image])

    assert (field.levels is not None) == (image == "narrow")


@pytest.mark.parametrize("method", ["preconditioned", "adam"])
@pytest.mark.parametrize("image", ["8-bit", "narrow"])
@pytest.mark.parametrize("entry", MODELS.values(), ids=MODELS)
def test_a_model_and_its_refinement_are_blind_to_hidden_pixels(make_model, entry, image, method):
    model = make_model(**entry)

    assert_blind(
        lambda one: hyperinr.refine(model(one, mask=KNOWN), one, 2, mask=KNOWN, method=method), IMAGES[image]
    )


@pytest.mark.parametrize("entry", [MODELS["local"], MODELS["global"]], ids=["local", "global"])
def test_refinement_reports_each_images_error_on_its_known_pixels(make_model, entry):
    images, known, errors = PHOTO.repeat(2, 1, 1, 1), torch.cat([KNOWN, NOISE[:, :1] < 0.1]), []
    start = make_model(**entry)(images, mask=known)

    field = hyperinr.refine(start, images, 5, lambda _, error: errors.append(error), mask=known)

    squares = (field.render().clamp(0, 1) - images).square()
    expected = torch.stack([one[:, mask[0]].mean() for one, mask in zip(squares, known, strict=True)])
    torch.testing.assert_close(errors[-1], expected, rtol=0.01, atol=1e-9)
    assert (errors[-1] < 0.8 * errors[0]).all()


def test_a_masked_fit_comes_close_to_biharmonic_interpolation():
    fitted = hyperinr.fit(PHOTO, mask=KNOWN, steps=200).render()

    assert psnr(fitted, PHOTO) > psnr(biharmonic(PHOTO.where(KNOWN, torch.nan)), PHOTO) - 2


def test_biharmonic_interpolation_in_tiles_is_that_of_the_whole(monkeypatch):
    given = PHOTO.where(KNOWN, torch.nan)
    whole = biharmonic(given)
    monkeypatch.setattr("hyperinr.studies.inpaint.measure.TILE", 12)
    monkeypatch.setattr("hyperinr.studies.inpaint.measure.OVERLAP", 6)

    assert psnr(biharmonic(given), whole) > 50
    given[..., :20, :20] = torch.nan  # all that the first tile reads
    assert torch.equal(biharmonic(given)[..., :12, :12], filled(given)[..., :12, :12])


def test_a_wide_hole_and_a_scratch_are_filled_smoothly():
    ramp, known = resize(torch.tensor([[[[0.1, 0.9]]]]), (32, 32)), torch.ones(32, 32, dtype=torch.bool)
    known[8:16, 8:16] = known[:, 24:27] = False

    assert psnr(hyperinr.fit(ramp, mask=known, steps=100).render(), ramp) > 35


def test_files_and_arrays_hide_their_colour_and_alpha_too(tmp_path, capsys):
    known, random = KNOWN[0, 0].numpy(), np.random.default_rng(0)
    Image.fromarray(known).save(tmp_path / "mask.png")
    grey = np.dstack([(255 * PHOTO[0, 0]).byte().numpy()] * 3 + [np.full((32, 32), 255, np.uint8)])
    for name, hidden in ("a", grey), ("b", random.integers(256, size=grey.shape, dtype=np.uint8)):
        Image.fromarray(np.where(known[..., None], grey, hidden)).save(tmp_path / f"{name}.png")
        files = [str(tmp_path / file) for file in (f"{name}.png", f"{name}.inr", "mask.png")]
        assert main(["fit", files[0], "-o", files[1], "--mask", files[2], "--steps", "60", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["psnr"] > 22
    floats = np.where(known[..., None], grey / 255, np.nan)

    assert (tmp_path / "a.inr").read_bytes() == (tmp_path / "b.inr").read_bytes()
    assert (hyperinr.fit(floats, mask=known, steps=1).picture().alpha == 65535).all()


@pytest.mark.parametrize(
    ("mask", "reason"),
    [(KNOWN[..., :5], "must have the shape"), (NOISE[:, :1], "nothing else"), (KNOWN & False, "whole image")],
)
def test_a_wrong_mask_is_refused(make_model, mask, reason):
    for call in (
        hyperinr.fit,
        make_model(),
        lambda *given, mask: hyperinr.refine(make_model()(PHOTO), PHOTO, mask=mask),
    ):
        with pytest.raises(UsageError, match=reason):
            call(PHOTO, mask=mask)


@given(st.integers(1, 20), st.integers(7, 20), st.floats(0.01, 0.99), st.integers(1, 6))
def test_a_fill_keeps_known_pixels_and_stays_within_their_range(height, width, hidden, hole):
    image = NOISE[:, :1, :height, :width]
    known = Inpainting(hidden=hidden, hole=hole).draw_mask(image, torch.Generator().manual_seed(0))

    result = filled(image.where(known, torch.nan))

    assert torch.equal(result[known], image[known])
    assert image[known].min() - 1e-6 <= result.min() <= result.max() <= image[known].max() + 1e-6
    assert hole > 1 or abs((~known).sum() - hidden * height * width) <= 1


def test_a_hole_as_large_as_the_image_is_refused():
    with pytest.raises(UsageError, match="leaves nothing"):
        Inpainting(hole=32).draw_mask(PHOTO)


def test_an_inpainter_learns_and_gives_back_known_pixels_exactly(smoke_data, tmp_path):
    entry = {
        "task": "inpainting",
        "width": 16,
        "blocks": 2,
        "dense": True,
        "train": {"steps": 96, "crop": 16},
    }
    model = hyperinr.train(entry, PreparedData.open(smoke_data), device="cpu")

    field = model(PHOTO, mask=KNOWN)
    field.save(tmp_path / "a.inr")

    result = field.render()
    assert psnr(result, PHOTO) > psnr(filled(PHOTO.where(KNOWN, torch.nan)), PHOTO) + 0.2
    assert torch.equal(result * KNOWN, PHOTO * KNOWN)
    torch.testing.assert_close(hyperinr.Field.load(tmp_path / "a.inr").render(), result, atol=5e-3, rtol=0)
    assert torch.equal(model(PHOTO).render(), PHOTO)
