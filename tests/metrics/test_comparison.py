import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from hyperinr.io.images.picture import Picture
from hyperinr.metrics import pictures as comparison
from hyperinr.metrics.pictures import compare_pictures
from tests.io.images.files import noise


@pytest.mark.parametrize("height", [11, 44, 45, 54, 55, 100])
def test_bands_give_the_whole_images_scores(monkeypatch, height):
    monkeypatch.setattr(comparison, "BAND_PIXELS", 1)
    reference = noise(height + 4, 30) // 2
    result = reference + (
        noise(height + 4, 30, seed=1) * np.linspace(0, 0.5, height + 4)[:, None, None]
    ).astype("uint8")
    psnr, ssim = compare_pictures(Picture(result), Picture(reference), border=2)
    x, y = result[2:-2, 2:-2], reference[2:-2, 2:-2]
    assert psnr == pytest.approx(peak_signal_noise_ratio(y, x), abs=1e-3)
    expected = structural_similarity(x, y, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)
    assert ssim == pytest.approx(expected, abs=1e-4)


def test_storage_does_not_matter():
    grey = noise(channels=1)
    assert compare_pictures(
        Picture(grey), Picture(grey.repeat(3, 2).astype("uint16") * 257)
    ) == pytest.approx((100, 1))


def test_alpha_counts_and_what_it_hides_does_not():
    white, clear = np.full((4, 4, 3), 255, np.uint8), np.zeros((4, 4), np.uint8)
    assert compare_pictures(Picture(white, clear), Picture(noise(4, 4), clear)) == (100, None)
    assert compare_pictures(Picture(white, clear), Picture(white)) == (0, None)
