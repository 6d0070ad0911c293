import json
import logging
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from hyperinr.data import cutting
from hyperinr.errors import HyperinrError
from tests.data.folders import (
    contents,
    file_of,
    fill,
    images_by_name,
    labels_by_file,
    noise,
    numbered,
    prepare_folder,
    save,
    splits_by_file,
)


@pytest.fixture
def images(tmp_path):
    return tmp_path / "images"


def test_a_messy_folder_gives_true_patches_and_says_what_it_skipped(images, caplog):
    sizes = {"a b.PNG": (40, 90), "x/y/写真.Tiff": (70, 33), "x/=1+1.bmp": (64, 64), "z/Ünï.png": (16, 16)}
    originals = {name: save(images / name, noise(1, *size)) for name, size in sizes.items()}
    save(images / "icon.png", noise(2, 15, 40))
    for name, text in {
        ".DS_Store": "",
        "._a.png": "",
        "Thumbs.db": "",
        "a.txt": "",
        "b.jpg": "<html>",
    }.items():
        (images / name).write_text(text)
    with caplog.at_level(logging.INFO, "hyperinr"):
        data = prepare_folder(images, patches=5)

    patches = images_by_name(data)
    assert [[*map(file_of, patches)].count(name) for name in sizes] == [5, 5, 5, 1]
    for name, patch in patches.items():
        x, y = map(int, name.partition("@")[2].split(","))
        assert np.array_equal(patch, originals[file_of(name)][y : y + 16, x : x + 16])
    assert splits_by_file(data).keys() == sizes.keys()
    assert data.manifest.skipped == {"unreadable": 1, "smaller than a 16 px patch": 1}
    assert [skip["name"] for skip in json.loads((data.folder / "skipped.json").read_text())] == [
        "b.jpg",
        "icon.png",
    ]
    log = caplog.text
    assert log.index("1 .txt") < log.index("6 image files need up to 1 MB") < log.index("from 4 files")
    assert "web page" in log and "40x15" in log


def test_a_name_that_is_not_unicode_is_used(images):
    fill(images, [*numbered(2), os.fsdecode(b"caf\xe9.png")])
    assert "caf\\udce9.png" in splits_by_file(prepare_folder(images))


def test_resizing_takes_the_central_square_with_pillows_bicubic(images):
    originals = {name: save(images / name, noise(n, 48, 80) // 2 + 64) for n, name in enumerate(numbered(3))}
    save(images / "small.png", noise(9, 8, 8))
    data = prepare_folder(images, mode="resize")
    for name, pixels in originals.items():
        expected = Image.fromarray(pixels[:, 16:64]).resize((16, 16), Image.Resampling.BICUBIC)
        assert np.abs(images_by_name(data)[name].astype(int) - np.asarray(expected)).max() <= 1
    assert any("were enlarged" in note for note in data.manifest.notes)
    assert not list(data.whole_images())


def test_some_test_images_are_kept_whole(images):
    originals = fill(images, numbered(20), height=31, width=47)
    data = prepare_folder(images, whole_images=2, test_share=0.4)
    whole = dict(data.whole_images())
    assert [splits_by_file(data)[name] for name in whole] == ["test", "test"]
    for name, image in whole.items():
        assert np.allclose(image.permute(1, 2, 0).numpy() * 255, originals[name], atol=1e-4)


def test_grey_images_give_one_channel_even_when_saved_as_colour(images):
    fill(images, numbered(2), channels=1)
    grey = noise(7, channels=1)
    save(images / "rgb.png", grey.repeat(3, axis=2))
    data = prepare_folder(images)
    assert (data.manifest.channels, data.manifest.depth) == (1, 8)
    assert np.array_equal(images_by_name(data)["rgb.png@0,0"], grey)


def test_mixed_depths_and_channels_lose_nothing(images):
    dark = save(images / "dark.png", noise(0, channels=1, dtype=np.uint16) // 100)
    colour = fill(images, numbered(2), first_seed=1)["0.png"]
    data = prepare_folder(images)
    assert (data.manifest.channels, data.manifest.depth) == (3, 16)
    assert np.array_equal(images_by_name(data)["dark.png@0,0"], dark.repeat(3, axis=2))
    assert np.array_equal(images_by_name(data)["0.png@0,0"], colour.astype(np.uint16) * 257)
    split = splits_by_file(data)["dark.png"]
    assert data.batch(split, [0]).max() == pytest.approx(dark.max() / 65535)


def test_rotated_photos_are_upright_and_hidden_colour_is_gone(images):
    upright, exif = noise(0), Image.Exif()
    exif[0x0112] = 6
    save(images / "turned.tiff", np.rot90(upright), exif=exif)
    cutout = np.full((16, 16, 4), (200, 0, 0, 255), np.uint8)
    cutout[:, 8:] = (0, 255, 0, 0)
    save(images / "cutout.png", cutout)
    fill(images, numbered(1), first_seed=1)
    prepared = images_by_name(prepare_folder(images))
    assert np.array_equal(prepared["turned.tiff@0,0"], upright)
    assert (prepared["cutout.png@0,0"] == (200, 0, 0)).all()


def test_patches_avoid_a_flat_background(images):
    for name in numbered(3):
        pixels = np.full((128, 128, 3), 255, np.uint8)
        pixels[:, :48] = noise(int(name[0]), 128, 48)
        save(images / name, pixels)
    patches = images_by_name(prepare_folder(images, patches=8))
    assert len(patches) == 24 and all(patch.min() < 255 for patch in patches.values())


def test_new_images_move_no_old_one_and_duplicates_share_a_split(images):
    originals = fill(images, numbered(60), height=20, width=20)
    before = splits_by_file(prepare_folder(images, "before"))
    fill(images, numbered(30, "new"), first_seed=100)
    for name, pixels in originals.items():
        save(images / f"copy of {name}.bmp", pixels)
    after = splits_by_file(prepare_folder(images, "after"))
    assert all(after[name] == after[f"copy of {name}.bmp"] == split for name, split in before.items())


def test_split_and_class_folders_are_kept_and_a_test_image_never_trains(images):
    names = [*numbered(9, "Train/cat/"), *numbered(9, "Train/dog/"), "test/Cat/a.png", "test/dog/a.png"]
    fill(images, [*names, "cover.png"])
    shutil.copy(images / "test/dog/a.png", images / "Train/dog/leak.png")
    data = prepare_folder(images)
    assert {name for name, split in splits_by_file(data).items() if split == "test"} == set(names[-2:])
    assert labels_by_file(data) == {name: name.split("/")[1].lower() for name in names}
    assert data.manifest.skipped == {"outside the split folders": 1, "a copy of a held-out image": 1}


def test_a_doubtful_test_folder_stops_until_it_is_settled(images):
    fill(images, [*numbered(3, "cat/"), *numbered(3, "dog/"), "test/a.png"])
    with pytest.raises(HyperinrError, match=r'"test": "test". to hold it out'):
        prepare_folder(images)
    data = prepare_folder(images, splits={"test": "test"})
    assert [name for name, split in splits_by_file(data).items() if split == "test"] == ["test/a.png"]
    assert data.manifest.classes == ["cat", "dog"]


@pytest.mark.parametrize(
    ("table", "classes"),
    [
        ("file,split\n0,train\n1,train\n2,Val\n3,test\n", ["cat", "dog"]),
        ("0,train,x\n1,,y\n2,valid,x\n3,testing,y\n", ["x", "y"]),
        ("kind,set,file\nx,train,0\ntrain,train,1\nx,dev,2\nx,test,3\n", ["train", "x"]),
    ],
)
def test_a_tables_column_of_splits_is_followed_and_gives_no_classes(images, table, classes):
    names = ["cat/0.png", "dog/1.png", "cat/2.png", "dog/3.png"]
    fill(images, names)
    (images / "labels.csv").write_text(table)
    data = prepare_folder(images)
    assert splits_by_file(data) == dict(zip(names, ["train", "train", "validation", "test"], strict=True))
    assert data.manifest.classes == classes


def test_a_misspelled_split_stops_with_its_row(images):
    fill(images, numbered(3))
    (images / "labels.csv").write_text("file,label,split\n0.png,a,train\n1.png,b,tset\n")
    with pytest.raises(HyperinrError, match="row 3: the split is 'tset'"):
        prepare_folder(images)


def test_a_table_overrides_folders_and_may_leave_images_out(images):
    fill(images, ["x/1.png", "x/2.png", "y/3.png", "y/4.png"])
    (images / "Labels.csv").write_text("file;label\n1.png;A\n2.png;a\n3.png;A\n")
    data = prepare_folder(images)
    assert labels_by_file(data) == {"x/1.png": "A", "x/2.png": "a", "y/3.png": "A", "y/4.png": None}
    assert "Files without a label, which the probe leaves out: 1." in data.manifest.notes


def test_three_images_are_enough_and_no_labels_are_explained(images):
    fill(images, numbered(3))
    data = prepare_folder(images)
    assert data.manifest.counts == {"train": 1, "validation": 1, "test": 1}
    assert data.labels("train") is None and "There are no labels" in data.manifest.notes[-1]


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        ([], {}, "no images in"),
        (numbered(3, "test/"), {}, "nothing to train on"),
        (numbered(2), {}, "at least 3 different"),
        (numbered(3), {"size": 32}, "lower data.size, or set data.mode to resize"),
        (numbered(3), {"labels": "absent.csv"}, "Cannot read the table"),
        (numbered(3), {"label_column": "kind"}, "there is no table"),
    ],
)
def test_an_unusable_folder_names_the_cause(images, names, settings, message):
    images.mkdir()
    fill(images, names)
    with pytest.raises(HyperinrError, match=message):
        prepare_folder(images, **settings)


def test_a_disk_that_is_too_small_is_refused_first(images, monkeypatch):
    fill(images, numbered(3))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(HyperinrError, match="cannot fit"):
        prepare_folder(images)


def test_processes_give_the_same_bytes_as_threads(images, monkeypatch):
    fill(images, numbered(40), height=24, width=24)
    threads = prepare_folder(images, "threads")
    monkeypatch.setattr(cutting, "PROCESSES_FROM", 1)
    monkeypatch.setattr(cutting, "cpu_count", lambda: 2)
    assert contents(prepare_folder(images, "processes").folder) == contents(threads.folder)
