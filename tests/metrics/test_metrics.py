import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2ycbcr
from skimage.metrics import structural_similarity

from hyperinr.errors import UsageError
from hyperinr.metrics.pixels import psnr, scored_part, ssim


def noisy_pair(shape, noise=0.1, seed=0):
    generator = torch.Generator().manual_seed(seed)
    reference = torch.rand(shape, generator=generator)
    return (reference + noise * torch.randn(shape, generator=generator)).clamp(0, 1), reference


def test_psnr_is_per_image_clamped_and_capped():
    reference = torch.tensor([0.5, 0.5, 1.0, 0.9]).view(4, 1, 1, 1).expand(4, 3, 4, 4)
    result = torch.tensor([0.6, 0.51, 7.0, 7.0]).view(4, 1, 1, 1).expand(4, 3, 4, 4)
    assert psnr(result, reference).tolist() == pytest.approx([20, 40, 100, 20], abs=1e-3)


@given(st.sampled_from([1, 3]), st.integers(11, 150), st.integers(11, 40), st.floats(0, 0.5))
def test_ssim_matches_scikit_image(channels, height, width, noise):
    result, reference = noisy_pair((1, channels, height, width), noise)
    expected = structural_similarity(
        result[0].double().numpy(),
        reference[0].double().numpy(),
        channel_axis=0,
        gaussian_weights=True,
        sigma=1.5,
        use_sample_covariance=False,
        data_range=1,
    )
    assert ssim(result, reference).item() == pytest.approx(expected, abs=1e-5)


def test_ssim_of_flat_images_is_their_luminance_term():
    expected = (2 * 0.9 * 1.0 + 1e-4) / (0.9**2 + 1.0**2 + 1e-4)
    white = torch.ones(1, 1, 16, 16)
    assert ssim(0.9 * white, white).item() == pytest.approx(expected, abs=1e-4)


def test_ssim_is_not_measured_where_the_window_does_not_fit():
    assert ssim(*noisy_pair((2, 3, 10, 40))).isnan().tolist() == [True, True]


@pytest.mark.parametrize("metric", [psnr, ssim])
def test_an_image_scores_the_same_in_any_batch(metric):
    result, reference = noisy_pair((5, 3, 20, 24))
    result[0] = reference[0]
    alone = torch.cat([metric(result[i : i + 1], reference[i : i + 1]) for i in range(5)])
    torch.testing.assert_close(metric(result, reference), alone)


@pytest.mark.parametrize("metric", [psnr, ssim])
def test_shapes_never_broadcast(metric):
    with pytest.raises(UsageError, match="shapes"):
        metric(torch.zeros(1, 1, 16, 16), torch.zeros(1, 3, 16, 16))


def test_half_precision_results_are_scored_in_float32():
    result, reference = noisy_pair((2, 3, 16, 16))
    assert torch.equal(psnr(result.bfloat16(), reference), psnr(result.bfloat16().float(), reference))


def test_luma_is_studio_range_and_the_border_is_dropped():
    image = noisy_pair((1, 3, 9, 12))[1]
    expected = rgb2ycbcr(image[0].permute(1, 2, 0).numpy())[2:-2, 2:-2, 0] / 255
    np.testing.assert_allclose(scored_part(image, luma=True, border=2)[0, 0], expected, atol=1e-6)
    grey = image[:, :1]
    assert torch.equal(scored_part(grey, luma=True), scored_part(grey.expand(-1, 3, -1, -1), luma=True))
    with pytest.raises(UsageError, match="border of 5"):
        scored_part(image, border=5)
