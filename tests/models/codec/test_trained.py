"""The codec in recipes/."""

from pathlib import Path

import numpy as np
import pytest

import hyperinr
from hyperinr.data.degradations import resample
from hyperinr.io.images.resizing import shrink
from hyperinr.metrics.pixels import psnr


@pytest.fixture(scope="module")
def trained():
    return hyperinr.load(Path(__file__).parents[3] / "recipes" / "photos-codec")


def test_a_compressed_file_enlarges_as_well_as_lanczos(trained, photo):
    photo = photo[..., :96, :128]
    field = hyperinr.compress(shrink(photo, (48, 64)), quality=90, model=trained)

    lanczos = resample(field.render(), (96, 128), "lanczos", 16)

    assert psnr(field.render((96, 128)), photo) > psnr(lanczos, photo) - 0.1


@pytest.mark.parametrize("colour", [(0, 0, 255), (230, 240, 255), (5, 5, 5)])
def test_flat_colour_is_compressed_to_within_a_level(trained, colour):
    flat = np.full((70, 90, 3), colour, np.uint8)

    assert np.abs(hyperinr.compress(flat, model=trained).picture().pixels.astype(int) - flat).max() <= 1
