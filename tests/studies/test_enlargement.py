import io
from fractions import Fraction

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from hyperinr.data.degradations import KERNELS, Degradation, resample
from hyperinr.errors import UsageError
from hyperinr.io.images.reading import read_picture
from hyperinr.metrics.scores import BICUBIC, LANCZOS, TRUE_IMAGE
from hyperinr.studies.superres import CLEAN, REAL_FILES
from hyperinr.studies.superres.enlargement import DEGRADATIONS, score_enlargement
from tests.studies.datasets import smooth_images


def as_floats(levels):
    return torch.from_numpy(levels / 255).float().permute(0, 3, 1, 2)


def as_levels(images):
    return (255 * images).round().byte().permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize(("scale", "published"), [(2, (33.66, 0.9299)), (4, (28.42, 0.8104))])
def test_bicubic_on_set5_gives_the_published_figures(shared_data, scale, published):
    truths = [read_picture(path).colour(3)[None] for path in (shared_data / "Set5" / "HR").glob("*.png")]
    comparison = score_enlargement(truths, {}, (scale, scale), luma=True)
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
    comparison = score_enlargement([as_floats(photo[None])], {}, (scale, scale), luma=True)
    assert comparison.scores(BICUBIC).psnr == pytest.approx(psnr, abs=0.02)
    assert comparison.scores(BICUBIC).ssim == pytest.approx(ssim, abs=0.001)
    assert comparison.scores(LANCZOS).psnr > psnr


@given(st.lists(st.sampled_from(["1", "1.25", "1.5", "2", "2.5", "3", "16"]), min_size=2, max_size=2))
def test_the_truth_is_cropped_so_that_any_scale_is_exact(make_model, texts):
    scales, sizes, model = tuple(map(Fraction, texts)), [], make_model(task="super_resolution")
    model.register_forward_pre_hook(lambda _, inputs: sizes.extend(inputs[0].shape[2:]))
    images = smooth_images(1, 37)[:, :33]
    truth = score_enlargement([as_floats(images)], {"a": model}, scales).samples[TRUE_IMAGE]
    for side, kept, small, scale in zip((33, 37), truth.shape[1:3], sizes, scales, strict=True):
        assert small * scale == kept > side - scale.numerator
    np.testing.assert_allclose(255 * truth, images[:, : truth.shape[1], : truth.shape[2]], atol=1e-3)


def test_an_image_smaller_than_the_scale_is_refused():
    with pytest.raises(UsageError, match="9x3 image is too small"):
        score_enlargement([torch.zeros(1, 3, 3, 9)], {}, (4, 4))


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
