"""12 bits in a 16-bit file, and their like, give what the same picture gives over the whole range."""

import numpy as np
import pytest
import skimage.data
import torch

import hyperinr
from hyperinr.errors import HyperinrError
from hyperinr.io.images.resizing import quantize, resize, shrink
from hyperinr.metrics.scores import BICUBIC
from hyperinr.models.folder import save_model
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import run_step
from hyperinr.settings.model import ModelSettings
from hyperinr.studies.superres import CLEAN, SuperresResults
from hyperinr.training.loop import train
from tests.data.folders import prepare_folder, save

RANGES = {"12 bits": (0, 4095 / 65535), "thermal": (7000 / 65535, 2000 / 65535)}
AWAY = np.s_[..., 48:, 48:]  # from the hot pixel


def photo(top=60, left=170, side=96):
    window = skimage.data.camera()[top : top + 2 * side, left : left + 2 * side]
    return resize(torch.from_numpy(window / 255).float()[None, None], (side, side)).clamp(0, 1)


def as_array(image):
    return (65535 * image[0, 0]).round().numpy().astype(np.uint16)


def with_hot_pixel(image):
    image = image.clone()
    image[..., 3, 3] = 1
    return image


def decibels(result, truth, span=1):
    return -10 * ((result.mean(1, keepdim=True) - truth) / span)[AWAY].square().mean().log10().item()


def enlarged(image):
    return hyperinr.load("photos-sr")(as_array(with_hot_pixel(shrink(image, (48, 48), 16)))).render((96, 96))


def encoded(image):
    return hyperinr.load("photos")(as_array(with_hot_pixel(image))).render()


def refined(image):
    return hyperinr.refine(hyperinr.load("photos")(image), image, steps=2).render()


def fitted(image):
    return hyperinr.fit(image, steps=20).render()


@pytest.mark.parametrize("job", [enlarged, encoded, refined, fitted])
@pytest.mark.parametrize(("low", "span"), RANGES.values(), ids=RANGES)
def test_a_narrow_range_costs_nothing(job, low, span):
    whole, narrow = quantize(photo(), 16), quantize(low + span * photo(), 16)

    assert decibels(job(narrow), narrow, span) > decibels(job(whole), whole) - 0.5


@pytest.mark.parametrize("name", ["photos", "photos-sr"])
def test_every_way_to_a_picture_agrees(name, tmp_path):
    model, image = hyperinr.load(name), with_hot_pixel(quantize(photo(side=32) / 16, 16))
    field, size = model(as_array(image)), (64, 64)
    expected = field.render(size)
    field.save(tmp_path / "a.inr")
    batch = torch.cat([quantize(photo(side=32)), image])

    torch.testing.assert_close(model.renderer(size)(as_array(image)), expected)
    torch.testing.assert_close(model(batch)[1].render(size), expected)
    torch.testing.assert_close(model(batch).render(size)[:1], model(batch[:1]).render(size))
    torch.testing.assert_close(
        hyperinr.Field.load(tmp_path / "a.inr").render(size), expected, atol=1e-3, rtol=0
    )
    native = field.render()
    assert native[0, 0, 3, 3] == pytest.approx(1, abs=0.05)  # the hot pixel is data too, and does not ring
    assert (native - image)[..., 5:, :].abs().max() < 0.02
    if not model.task.is_residual:
        centre = torch.tensor([[1 / 64, 1 / 64]])
        torch.testing.assert_close(field(centre)[0, 0], expected[0, :, 32, 32])


@pytest.fixture(scope="module")
def twelve_bits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("narrow") / "images"
    for number in range(9):
        image = photo(100 * (number // 3), 100 * (number % 3), 64) / 16
        save(folder / f"{number}.png", as_array(with_hot_pixel(image) if number % 2 else image))
    return prepare_folder(folder, size=32, whole_images=1)


def trained(data, tmp_path, steps, **fields):
    settings = ModelSettings(width=16, **fields, train={"steps": steps, "batch_size": 8})
    save_model(train("a", settings, data, code_hash="", checkpoints=None, device="cpu")[0], tmp_path / "a")
    return hyperinr.load(tmp_path / "a")


def whole_image_scores(data, models, output):
    settings = load_settings(preset_path("smoke"), ["superres.scales=[2]", "lpips.backbone=none"])
    entry = ModelSettings(task="super_resolution", train={"steps": 1})
    inputs = {"data": data.folder, "models": models}
    run_step("superres", settings.model_copy(update={"models": {"a": entry}}), output, inputs)
    (row,) = (one for one in SuperresResults.read(output).enlargements if one.trial == (2, None, CLEAN))
    return {"a": row.models["a"].psnr, BICUBIC: row.bicubic.psnr}


def score_as_a_file(model, data):
    ((_, truth),) = data.whole_images()
    picture = model(as_array(shrink(truth[None], (32, 32), 16))).picture((64, 64))
    return -10 * (picture.colour(1) - truth).square().mean().log10().item()


def test_an_upscaler_trained_on_12_bits_gives_a_file_what_superres_reports(twelve_bits, tmp_path):
    model = trained(twelve_bits, tmp_path, 100, task="super_resolution", dense=True)
    clean = quantize(photo() / 16, 16)
    small = shrink(clean, (48, 48), 16)

    reported = whole_image_scores(twelve_bits, tmp_path, tmp_path / "scores")

    assert model.levels.span == 1 / 16
    assert reported["a"] == pytest.approx(score_as_a_file(model, twelve_bits), abs=0.01)
    assert decibels(model(small).render((96, 96)), clean) > decibels(resize(small, (96, 96)), clean) + 0.5


def test_a_colour_model_is_scored_on_grey_data_as_it_enlarges_a_grey_file(twelve_bits, tmp_path):
    model = hyperinr.load("photos-sr")
    save_model(model, tmp_path / "a")

    reported = whole_image_scores(twelve_bits, tmp_path, tmp_path / "scores")

    assert reported["a"] == pytest.approx(score_as_a_file(model, twelve_bits), abs=0.01)


@pytest.mark.parametrize("layout", ["local", "global"])
def test_a_model_trained_on_12_bits_keeps_them_in_its_latent(twelve_bits, tmp_path, layout):
    model, whole = trained(twelve_bits, tmp_path, 2, layout=layout), quantize(photo(side=32), 16)
    image = whole / 16

    result = model.generate(model.encode(image)).render()

    torch.testing.assert_close(result, model(image).render())
    torch.testing.assert_close(16 * result, model(whole).render())
    assert (result - image).abs().mean() < image.std() / 2
    with pytest.raises(HyperinrError, match="values from 0 to 4096"):
        model.encode(whole)
