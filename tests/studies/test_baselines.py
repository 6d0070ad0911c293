import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from hyperinr.metrics.pixels import psnr
from hyperinr.studies.evaluate import baselines
from hyperinr.studies.evaluate.baselines import fit_pca, thumbnail_size
from tests.studies.datasets import smooth_images, write_data


def exact_pca(data, count):
    train, test = (data.batch(split, slice(None)) for split in ("train", "test"))
    pca = PCA(count, svd_solver="full").fit(train.flatten(1).double().numpy())
    flat = pca.inverse_transform(pca.transform(test.flatten(1).numpy()))
    return torch.from_numpy(flat).float().view(test.shape), test


@pytest.mark.parametrize(("images", "channels", "dtype"), [(30, 3, np.uint8), (300, 1, np.uint16)])
def test_pca_equals_scikit_learns(tmp_path, images, channels, dtype):
    pixels = smooth_images(images + 5, 8, channels, dtype)
    data = write_data(tmp_path / "data", pixels[5:], pixels[:5])
    pca = fit_pca(data, 20)
    for count in (7, 20):
        expected, test = exact_pca(data, count)
        torch.testing.assert_close(pca.reconstruct(test, count), expected, atol=2e-4, rtol=0)


def test_the_shortcut_for_large_images_does_not_weaken_pca(tmp_path, monkeypatch):
    monkeypatch.setattr(baselines, "PCA_WIDTH", 1)
    data = write_data(tmp_path / "data", smooth_images(600, 16), smooth_images(50, 16, seed=1))
    pca = fit_pca(data, 24)
    expected, test = exact_pca(data, 24)
    assert len(pca.frequencies) < 16 * 16 * 3 / 4
    assert psnr(pca.reconstruct(test, 24), test).mean() > psnr(expected, test).mean() - 0.03


@pytest.mark.parametrize("images", [1, 4])
def test_few_images_give_few_components(tmp_path, images):
    data = write_data(tmp_path / "data", smooth_images(images, 8), smooth_images(2, 8))
    pca, train = fit_pca(data, 20), data.batch("train", slice(None))
    assert pca.components.shape[1] == images - 1
    torch.testing.assert_close(pca.reconstruct(train, 20), train)


def test_thumbnail_sizes_worked_by_hand():
    assert thumbnail_size(384, 3, (32, 32)) == (12, 12)  # 11 x 11 x 3 is only 363
    assert thumbnail_size(1024, 1, (128, 128)) == (32, 32)
    assert thumbnail_size(200, 1, (100, 200)) == (10, 20)
    assert thumbnail_size(5000, 3, (32, 32)) == (32, 32)


@given(st.integers(1, 5000), st.sampled_from([1, 3]), st.integers(1, 200), st.integers(1, 200))
def test_a_thumbnail_never_keeps_less_than_the_latent(numbers, channels, height, width):
    rows, columns = thumbnail_size(numbers, channels, (height, width))
    assert channels * rows * columns >= min(numbers, channels * height * width)
    assert rows <= height and columns <= width
