import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from hyperinr.errors import HyperinrError
from hyperinr.io.images import picture as picture_module
from hyperinr.io.images.picture import Appearance, Picture
from hyperinr.io.images.resizing import resize, shrink
from tests.io.images.files import noise

sides = st.integers(1, 33)
dtypes = st.sampled_from(["uint8", "uint16"])


@given(sides, sides, st.sampled_from([1, 3]), dtypes)
def test_floats_and_back_change_nothing(height, width, channels, dtype):
    picture = Picture(noise(height, width, channels, dtype))
    assert_array_equal(picture.appearance.picture(picture.colour(3)).pixels, picture.pixels, strict=True)


def test_a_dark_16_bit_image_stays_dark():
    assert Picture(np.full((1, 1, 1), 255, np.uint16)).colour(1).item() == pytest.approx(1 / 257)


def test_clamping_and_rounding_in_bands(monkeypatch):
    monkeypatch.setattr(picture_module, "BAND_PIXELS", 3)
    colour = torch.tensor([-1, 0.4 / 255, 0.6 / 255, 2]).view(1, 4, 1)
    assert Appearance(1).picture(colour).pixels.ravel().tolist() == [0, 0, 1, 255]
    assert colour.max() == 2


def test_colour_is_never_dropped_silently():
    grey = noise(channels=1)
    assert torch.equal(Picture(grey.repeat(3, 2)).colour(1), Picture(grey).colour(1))
    with pytest.raises(HyperinrError, match="in colour"):
        Picture(noise()).colour(1)


@given(sides, sides, dtypes, st.floats(0, 1))
def test_hidden_colour_reaches_nothing(height, width, dtype, hidden_share):
    alpha = noise(height, width, 1, dtype, seed=1)[..., 0]
    alpha[alpha <= hidden_share * np.iinfo(dtype).max] = 0
    pixels = noise(height, width, 3, dtype)
    colour = Picture(pixels, alpha).colour(3)
    assert torch.equal(colour, Picture(np.where(alpha[..., None] > 0, pixels, ~pixels), alpha).colour(3))
    assert torch.equal(colour[:, alpha > 0], Picture(pixels).colour(3)[:, alpha > 0])


def test_holes_take_the_visible_colour():
    pixels, alpha = noise(9, 30), np.zeros((9, 30), np.uint8)
    pixels[4, 3], alpha[4, 3] = (255, 51, 0), 7
    assert_allclose(
        Picture(pixels, alpha).colour(3).permute(1, 2, 0), np.tile([1, 0.2, 0], (9, 30, 1)), atol=1e-5
    )


@given(sides, sides, dtypes, st.data())
def test_alpha_is_resampled_like_colour(height, width, dtype, data):
    alpha = Picture(noise(7, 9, 1, dtype))
    x, y = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    w, h = data.draw(st.integers(1, width - x)), data.draw(st.integers(1, height - y))
    colour = resize(alpha.colour(1)[None], (height, width))[0, :, y : y + h, x : x + w]
    result = Appearance(1, alpha.depth, alpha.pixels[..., 0]).picture(colour, (height, width), (x, y, w, h))
    assert_allclose(result.alpha, result.pixels[..., 0].astype(int), atol=1)


@pytest.mark.parametrize("size", [(5, 7), (31, 50), (30, 1), (1, 30), (1, 1)])
def test_the_bicubic_is_pillows(size):
    image = Picture(noise(channels=1)).colour(1)[None]
    expected = np.asarray(Image.fromarray(image[0, 0].numpy()).resize(size[::-1], Image.Resampling.BICUBIC))
    assert_allclose(resize(image, size)[0, 0], expected, atol=1e-5)
    assert_allclose(shrink(image, size)[0, 0] * 255, np.rint(expected.clip(0, 1) * 255), atol=1e-3)
