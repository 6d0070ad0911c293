import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import hyperinr
from hyperinr.cli.main import main
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr
from hyperinr.models.shipped import SHIPPED, shipped_names
from hyperinr.studies.superres.enlargement import DEGRADATIONS


@pytest.fixture(scope="module")
def photo():
    return torch.from_numpy(data.astronaut()[40:168, 160:288].copy()).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_is_small_and_its_card_names_its_data(name):
    assert sum(path.stat().st_size for path in (SHIPPED / name).iterdir()) < 3_000_000
    assert "General100" in (SHIPPED / name / "README.md").read_text()


def test_the_encoder_beats_a_thumbnail_of_as_many_numbers_also_in_float16(photo):
    model = hyperinr.load("photos")
    latent = model.encode(photo)
    thumbnail = resize(resize(photo, (53, 53)), (128, 128))

    exact, rounded = (psnr(model.generate(numbers).render(), photo) for numbers in (latent, latent.half()))

    assert latent.numel() <= 3 * 53 * 53
    assert exact > psnr(thumbnail, photo) + 3
    assert rounded.item() == pytest.approx(exact.item(), abs=0.01)


@pytest.mark.parametrize("name", ["photos-sr", "photos-clean"])
@pytest.mark.parametrize("size", [(100, 100), (64, 64), (51, 40), (32, 32), (16, 16)])
def test_the_upscalers_beat_bicubic_at_any_scale(photo, name, size):
    small = shrink(photo, size)

    result = hyperinr.load(name)(small).render((128, 128))

    assert psnr(result, photo) > psnr(resize(small, (128, 128)), photo) + 0.7


@pytest.mark.parametrize("kind", DEGRADATIONS)
def test_the_default_upscaler_beats_bicubic_on_real_files(photo, kind):
    small = DEGRADATIONS[kind](photo, (64, 64), np.random.default_rng(0))

    result = hyperinr.load("photos-sr")(small).render((128, 128))

    assert psnr(result, photo) > psnr(resize(small, (128, 128)), photo) + 0.3


@pytest.mark.parametrize("name", ["photos", "photos-sr", "photos-clean"])
@pytest.mark.parametrize("colour", [(0.9, 0.95, 1.0), (0.2, 0.5, 0.8), (0.02, 0.02, 0.02)])
def test_flat_colour_keeps_its_level_and_shows_no_grid_at_8x(name, colour):
    flat = torch.tensor(colour).view(1, 3, 1, 1)

    centre = hyperinr.load(name)(flat.expand(1, 3, 48, 48)).render((384, 384), crop=(128, 128, 128, 128))

    mean = centre.mean(dim=(2, 3), keepdim=True)
    assert (centre - mean).abs().max() < 0.5 / 255
    assert (mean - flat).abs().max() < 0.5 / 255


def test_the_commands_work_without_a_model_and_keep_a_dark_16_bit_image_dark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dark = data.camera()[100:137, 200:291].astype(np.uint16) * 5
    Image.fromarray(dark).save("dark.png")

    for command in (
        "encode dark.png -o a.inr",
        "render a.inr -o a.png",
        "upscale dark.png -o b.png --scale 2",
    ):
        assert main(command.split()) == 0

    again, larger = np.asarray(Image.open("a.png")), np.asarray(Image.open("b.png"))
    assert (again.shape, larger.shape, again.dtype) == ((37, 91), (74, 182), np.uint16)
    assert [again.mean(), larger.mean()] == pytest.approx([dark.mean()] * 2, rel=0.1)


def test_twelve_bits_in_a_16_bit_file_are_enlarged_as_well_as_sixteen(photo):
    model, small = hyperinr.load("photos-sr"), shrink(photo, (64, 64))[0].permute(1, 2, 0).numpy()

    def score(top):
        return psnr(model((top * small).round().astype(np.uint16)).render((128, 128)) * 65535 / top, photo)

    assert score(4095).item() == pytest.approx(score(65535).item(), abs=0.2)


def test_an_unrefined_file_is_no_larger_than_the_raw_grey_pixels_and_a_small_head(tmp_path):
    hyperinr.load("photos")(data.camera()).save(tmp_path / "a.inr")

    assert (tmp_path / "a.inr").stat().st_size < 512 * 512 + 200_000
