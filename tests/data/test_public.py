import pickle
from urllib.error import URLError

import numpy as np
import pytest
from torchvision import datasets

from hyperinr.data.prepare import prepare
from hyperinr.errors import HyperinrError
from hyperinr.settings.data import DataSettings
from tests.data.folders import (
    fill,
    images_by_name,
    labels_by_file,
    noise,
    numbered,
    prepare_folder,
    save,
    splits_by_file,
)

CLASSES = ["bird", "ship"]


def write_batches(root, images):
    """The official Python version of CIFAR-10, with ten images in each batch."""
    folder = root / "cifar-10-batches-py"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": CLASSES}))
    for number, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        rows = np.stack(images[10 * number : 10 * number + 10]).transpose(0, 3, 1, 2).reshape(10, -1)
        (folder / name).write_bytes(pickle.dumps({"data": rows, "labels": [0, 1] * 5}))


def labelled_images(data, split):
    return {
        (image.tobytes(), data.manifest.classes[label])
        for image, label in zip(data.images(split), data.labels(split), strict=True)
    }


def test_cifar_is_the_same_downloaded_as_batches_or_as_folders(tmp_path, monkeypatch):
    names = [f"{'train' if n < 50 else 'test'}/{CLASSES[n % 2]}/{n}.png" for n in range(60)]
    images = list(fill(tmp_path / "files", names, height=32, width=32).values())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)
    monkeypatch.setattr(datasets.CIFAR10, "download", lambda self: write_batches(self.root, images))

    downloaded = prepare(DataSettings(source="cifar10"), tmp_path / "downloaded")
    batches = prepare_folder(tmp_path / "downloads", "batches", source="cifar10", size=32)
    files = prepare_folder(tmp_path / "files", source="cifar10", size=32)

    assert files.manifest.counts == {"train": 48, "validation": 2, "test": 10}
    assert labels_by_file(files) == {name: name.split("/")[1] for name in names}
    assert batches.manifest == downloaded.manifest
    for split in files.manifest.counts:
        assert labelled_images(batches, split) == labelled_images(files, split)


def test_celeba_takes_the_official_splits_and_the_central_square(tmp_path):
    splits = {
        "162770.png": "train",
        "9_162771.png": "validation",
        "182637.png": "validation",
        "182638.png": "test",
    }
    face = noise(0, 218, 178)
    for name in splits:
        save(tmp_path / "root/celeba/img_align_celeba" / name, face)
    fill(tmp_path / "root/other set", numbered(1))
    data = prepare_folder(tmp_path / "root", source="celeba", size=178)
    assert splits_by_file(data) == splits
    assert np.array_equal(images_by_name(data)["182638.png"], face[20:198])
    assert "a sample of 4" in data.manifest.notes[0]


@pytest.mark.parametrize(("source", "name"), [("cifar10", "CIFAR10"), ("celeba", "CelebA")])
def test_a_failed_download_is_one_plain_line(tmp_path, monkeypatch, source, name):
    def fail(_):
        raise URLError("no route\nto host")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(getattr(datasets, name), "download", fail)
    with pytest.raises(HyperinrError, match=f"Could not download {name} .*no route to host.*data.path"):
        prepare(DataSettings(source=source), tmp_path / "out")


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("cifar10", "a.png", "not a copy of CIFAR-10"),
        ("cifar10", "cifar-10-batches-py/a.png", "incomplete or damaged"),
        ("celeba", "a.png", "CelebA image number"),
    ],
)
def test_another_folder_is_not_taken_for_a_public_set(tmp_path, source, name, message):
    fill(tmp_path / "images", [name])
    with pytest.raises(HyperinrError, match=message):
        prepare_folder(tmp_path / "images", source=source, size=32)
