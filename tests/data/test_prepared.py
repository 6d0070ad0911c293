import json
import shutil

import numpy as np
import pytest
import torch

from hyperinr.data.prepared import PreparedData, hash_content
from hyperinr.errors import HyperinrError
from tests.data.folders import contents, fill, numbered, prepare_folder


@pytest.fixture
def data(tmp_path):
    fill(tmp_path / "images", numbered(8), height=20, width=30)
    return prepare_folder(tmp_path / "images", patches=3)


@pytest.mark.parametrize("indices", [slice(2, 4), [2, 3], np.array([2, 3]), torch.tensor([2, 3])])
def test_a_batch_is_the_stored_pixels_as_floats(data, indices):
    batch = data.batch("train", indices)
    assert batch.dtype == torch.float32 and batch.is_contiguous(memory_format=torch.channels_last)
    assert np.allclose(batch.permute(0, 2, 3, 1).numpy() * 255, data.images("train")[2:4], atol=1e-4)


def test_a_batch_of_one_keeps_its_first_axis(data):
    assert data.batch("train", torch.tensor([2])).shape == (1, 3, 16, 16)


def test_the_same_images_elsewhere_give_the_same_bytes(data, tmp_path):
    shutil.copytree(tmp_path / "images", tmp_path / "moved")
    for folder in ("images", "moved"):
        (tmp_path / folder / "empty.png").touch()
    first, second = (prepare_folder(tmp_path / name, f"{name}-out") for name in ("images", "moved"))
    assert contents(first.folder) == contents(second.folder)


def test_the_content_hash_notices_one_changed_bit(data):
    assert hash_content(data.folder) == data.manifest.content_hash
    np.load(data.folder / "test.npy", mmap_mode="r+")[0, 0, 0, 0] ^= 1
    assert hash_content(data.folder) != data.manifest.content_hash


def test_missing_damaged_and_newer_data_are_named(data, tmp_path):
    with pytest.raises(HyperinrError, match="holds no prepared data"):
        PreparedData.open(tmp_path)
    array = data.folder / "train.npy"
    array.write_bytes(array.read_bytes()[:-10])
    with pytest.raises(HyperinrError, match="damaged"):
        PreparedData.open(data.folder)
    (data.folder / "manifest.json").write_text(json.dumps({"version": 3}))
    with pytest.raises(HyperinrError, match="upgrade hyperinr"):
        PreparedData.open(data.folder)
