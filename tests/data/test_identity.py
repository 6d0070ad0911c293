import hashlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.data.identity import identify, shared_digests
from tests.data.folders import fill, noise, numbered, prepare_folder, save, splits_by_file


def digests(*pictures):
    return shared_digests([identify(pixels) for pixels in pictures])


@given(st.integers(0, 1000), st.sampled_from([(1, np.uint8), (3, np.uint8), (1, np.uint16), (3, np.uint16)]))
def test_an_ordinary_image_goes_by_the_hash_of_its_pixels_as_they_are(seed, kind):
    pixels = noise(seed, 4, 6, *kind)
    expected = hashlib.sha256(f"(4, 6, {kind[0]})".encode() + pixels.tobytes()).digest()[:8]
    assert digests(pixels) == [int.from_bytes(expected)]


@given(st.integers(0, 1000), st.sampled_from([1, 3]), st.sampled_from([256, 257]))
def test_more_channels_or_bits_change_nothing(seed, channels, factor):
    pixels = noise(seed, channels=channels)
    wide = np.broadcast_to(pixels, (16, 16, 3))
    assert digests(pixels) == digests(wide) == digests(wide.astype(np.uint16) * factor)


@given(st.integers(0, 1000), st.permutations(range(4)))
def test_a_deep_picture_joins_its_8_bit_copies(seed, order):
    deep = noise(seed, dtype=np.uint16)
    copies = [narrow.astype(np.uint8) for narrow in (np.round(deep / 257), deep // 257, deep >> 8)]
    assert all(digests(deep, copy) == digests(copy) * 2 for copy in copies)
    assert len(set(digests(*([deep, *copies][index] for index in order)))) == 1


def test_dark_pictures_stay_apart_even_beside_a_black_one():
    dark = [noise(seed, dtype=np.uint16) % 100 for seed in range(3)]
    assert len(set(digests(*dark, np.zeros((16, 16, 3), np.uint8)))) == 4


def test_all_files_of_a_picture_share_a_split(tmp_path):
    folder = tmp_path / "images"
    for name, deep in fill(folder / "deep", numbered(12), channels=1, dtype=np.uint16).items():
        grey = save(folder / "grey" / name, (deep >> 8).astype(np.uint8))
        save(folder / "wide" / name, grey.astype(np.uint16) * 257)
        save(folder / "rgb" / name, grey.repeat(3, axis=2))
        save(folder / "opaque" / name, np.dstack([grey, grey, grey, np.full_like(grey, 255)]))
    splits = splits_by_file(prepare_folder(folder, test_share=0.3, validation_share=0.3))
    assert len(splits) == 60
    assert len({(name.partition("/")[2], split) for name, split in splits.items()}) == 12


def test_another_form_of_a_test_picture_never_trains(tmp_path):
    folder = tmp_path / "images"
    fill(folder, numbered(3, "train/"))
    grey = save(folder / "test/a.png", noise(9, channels=1))
    save(folder / "train/rgb.png", grey.repeat(3, axis=2))
    save(folder / "train/deep.png", grey.astype(np.uint16) * 256 + 7)
    assert prepare_folder(folder).manifest.skipped == {"a copy of a held-out image": 2}
