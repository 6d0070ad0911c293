import io

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from hyperinr.data.degradations import DEGRADATIONS, KERNELS, Degradation, resample
from hyperinr.io.images.reading import read_picture
from hyperinr.metrics.scores import BICUBIC, LANCZOS
from hyperinr.metrics.scoring import Comparison, compare
from hyperinr.studies.superres import CLEAN, REAL_FILES
from hyperinr.studies.superres.enlargement import enlargers, shrunken
from hyperinr.studies.superres.samples import hardest_crops, telling_rows
from tests.studies.datasets import smooth_images


def as_floats(levels):
    return torch.from_numpy(levels / 255).float().permute(0, 3, 1, 2)


def as_levels(images):
    return (255 * images).round().byte().permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize(("scale", "published"), [(2, (33.66, 0.9299)), (4, (28.42, 0.8104))])
def test_bicubic_on_set5_gives_the_published_figures(shared_data, scale, published):
    truths = [read_picture(path).colour(3)[None] for path in (shared_data / "Set5" / "HR").glob("*.png")]
    comparison = compare(shrunken(truths, scale), enlargers({}, scale), luma=True, border=scale)
    assert comparison.scores(BICUBIC).psnr == pytest.approx(published[0], abs=0.05)
    assert comparison.scores(BICUBIC).ssim == pytest.approx(published[1], abs=0.002)
    assert comparison.scores(LANCZOS).psnr > published[0] + 0.3


@pytest.mark.parametrize("scale", [2, 4])
def test_bicubic_is_scored_as_papers_score_it(scale):
    photo = skimage.data.chelsea()[100:196, 150:246]
    small = Image.fromarray(photo).resize((96 // scale,) * 2, Image.Resampling.BICUBIC)
    pair = photo, np.asarray(small.resize((96, 96), Image.Resampling.BICUBIC))
    truth, result = (rgb2ycbcr(image)[scale:-scale, scale:-scale, 0] for image in pair)
    psnr = peak_signal_noise_ratio(truth, result, data_range=255)
    ssim = structural_similarity(
        truth, result, data_range=255, gaussian_weights=True, use_sample_covariance=False
    )
    pairs = shrunken([as_floats(photo[None])], scale)
    comparison = compare(pairs, enlargers({}, scale), luma=True, border=scale)
    assert comparison.scores(BICUBIC).psnr == pytest.approx(psnr, abs=0.02)
    assert comparison.scores(BICUBIC).ssim == pytest.approx(ssim, abs=0.001)
    assert comparison.scores(LANCZOS).psnr > psnr


@given(st.integers(2, 16))
def test_the_truth_is_cropped_so_that_the_scale_is_exact(scale):
    images = as_floats(smooth_images(1, 37)[:, :33])
    [(small, truth)] = shrunken([images], scale)
    assert small.shape[2:] == (33 // scale, 37 // scale)
    assert torch.equal(truth, images[..., : 33 - 33 % scale, : 37 - 37 % scale])


def test_the_samples_are_hard_images_under_their_true_ranks():
    bicubic = [60, 20, 61, 25, 62, 24, 63, 22, 64, 23]
    gains = [9, 1, -9, 3, 0, 0.5, 0, 2, 0, 1.5]  # the flat images hold both extremes
    values = {BICUBIC: {"psnr": bicubic}, "a": {"psnr": np.add(bicubic, gains)}}
    expected = {3: "largest gain", 7: "median gain", 5: "smallest gain", 1: "worst case"}
    assert telling_rows(Comparison(values), ["a"]) == expected
    one = {name: {"psnr": own["psnr"][:1]} for name, own in values.items()}
    assert telling_rows(Comparison(one), ["a"]) == {0: "worst case"}


def test_a_sample_is_cropped_to_its_detail():
    photo = torch.full((1, 1, 160, 256), 0.6)
    photo[..., 96:, 16:80] = torch.rand(64, 64, generator=torch.Generator().manual_seed(0))
    crops = hardest_crops(shrunken([photo], 2), enlargers({}, 2))
    np.testing.assert_array_equal(crops["true image"][0, ..., 0], photo[0, 0, 96:, 16:80])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("size", [(6, 9), (30, 40)])
def test_kernels_are_pillows(kernel, size):
    levels = smooth_images(1, 18)[:, :12]
    expected = np.asarray(Image.fromarray(levels[0]).resize(size[::-1], Image.Resampling[kernel.upper()]))
    for found in (
        resample(as_floats(levels), size, kernel),
        Degradation(kernel)(as_floats(levels), size, None),
    ):
        assert np.abs(as_levels(found)[0].astype(int) - expected).max() <= 1


@pytest.mark.parametrize("channels", [1, 3])
def test_a_jpeg_input_is_what_the_file_holds(channels):
    images, file = as_floats(smooth_images(2, 40, channels)), io.BytesIO()
    clean, compressed = (
        as_levels(DEGRADATIONS[name](images, (20, 10), None))[1] for name in (CLEAN, "jpeg75")
    )
    Image.fromarray(clean.squeeze()).save(file, "JPEG", quality=75)
    np.testing.assert_array_equal(compressed.squeeze(), Image.open(file))


def test_noise_has_its_deviation():
    noisy = DEGRADATIONS["noise3"](torch.full((1, 3, 200, 200), 0.4), (100, 100), np.random.default_rng(0))
    assert (as_levels(noisy).mean(), as_levels(noisy).std()) == pytest.approx((102, 3), abs=0.05)


def test_the_report_has_a_title_for_every_degradation():
    assert list(DEGRADATIONS) == [CLEAN, *REAL_FILES]
