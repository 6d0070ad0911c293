import numpy as np
import pytest
from PIL import Image

from hyperinr.data.prepare import prepare
from hyperinr.data.prepared import SPLITS
from hyperinr.data.sources.demo import photo_paths
from hyperinr.settings.data import DataSettings


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return prepare(DataSettings(), tmp_path_factory.mktemp("demo"))


def test_patches_are_true_crops_and_no_pixel_is_in_two_splits(demo):
    photos = {name: np.asarray(Image.open(path)) for name, path in photo_paths().items()}
    owners = {name: np.full(photo.shape[:2], -1) for name, photo in photos.items()}
    for number, split in enumerate(SPLITS):
        for name, image, label in zip(demo.names(split), demo.images(split), demo.labels(split), strict=True):
            photo, x, y = name.replace("@", ",").split(",")
            window = np.s_[int(y) : int(y) + 32, int(x) : int(x) + 32]
            assert demo.manifest.classes[label] == photo
            assert np.abs(image.astype(int) - photos[photo][window]).max() <= 4  # JPEG decoders round apart
            assert ((owners[photo][window] == -1) | (owners[photo][window] == number)).all()
            owners[photo][window] = number


def test_splits_are_large_balanced_and_not_blank(demo):
    assert np.bincount(demo.labels("train")).tolist() == [640] * 9
    for split in ("validation", "test"):
        counts = np.bincount(demo.labels(split), minlength=9)
        assert counts.sum() >= 250 and counts.min() >= counts.max() / 2
        assert demo.images(split).std(axis=(1, 2)).mean(axis=1).min() >= 6


def test_a_limit_keeps_the_start_of_each_split_which_is_a_fair_sample(demo, tmp_path):
    small = prepare(DataSettings(limit=60), tmp_path)
    for split in SPLITS:
        assert np.array_equal(small.images(split), demo.images(split)[:60])
        assert small.names(split) == demo.names(split)[:60]
        assert len(set(small.labels(split))) == 9
