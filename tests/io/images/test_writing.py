import os
import resource

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.picture import Picture
from hyperinr.io.images.reading import as_picture, decode_picture, read_picture
from hyperinr.io.images.writing import FORMATS, encode_png, write_picture
from tests.io.images.files import SRGB, WIDE, all_samples, noise


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 4), st.sampled_from(["uint8", "uint16"]))
def test_png_round_trip(height, width, channels, dtype):
    samples = noise(height, width, channels, dtype)
    assert_array_equal(all_samples(decode_picture(encode_png(as_picture(samples)))), samples, strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_tiff_as_others_read_it(tmp_path, channels, dtype):
    samples = noise(channels=channels, dtype=dtype)
    write_picture(as_picture(samples), tmp_path / "a.TIF")
    with tifffile.TiffFile(tmp_path / "a.TIF") as file:
        assert_array_equal(file.asarray(), samples.squeeze(), strict=True)
        assert file.pages[0].extrasamples == (tifffile.EXTRASAMPLE.UNASSALPHA,) * (1 - channels % 2)
    assert_array_equal(all_samples(read_picture(tmp_path / "a.TIF")), samples)


@pytest.mark.parametrize(
    ("name", "channels"),
    [("a.png", 2), ("a.png", 4), ("a.webp", 4), ("a.bmp", 3), ("a.gif", 1), ("%d #.png", 3)],
)
def test_lossless_formats_as_pillow_reads_them(tmp_path, name, channels):
    write_picture(as_picture(noise(channels=channels)), tmp_path / name)
    image = Image.open(tmp_path / name)
    assert_array_equal(image.convert("L") if channels == 1 else image, noise(channels=channels).squeeze())


def test_a_folder_name_that_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9") / "a.png"
    write_picture(Picture(noise()), path)
    assert_array_equal(Image.open(path), noise())


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
def test_a_long_profile_is_kept(tmp_path, name):
    padding = noise(300, 300).tobytes()  # JPEG splits a profile into parts of 64 KB
    profile = (len(WIDE) + len(padding)).to_bytes(4) + WIDE[4:] + padding
    write_picture(Picture(noise(), profile=profile), tmp_path / name)
    info = Image.open(tmp_path / name).info
    assert info["icc_profile"] == profile == read_picture(tmp_path / name).profile
    assert "srgb" not in info


@pytest.mark.parametrize(
    ("picture", "names", "reason"),
    [
        (as_picture(noise(channels=4)), "a.jpg a.bmp a.gif", "alpha"),
        (Picture(noise(dtype="uint16")), "a.jpg a.webp a.bmp a.gif", "16 bits"),
        (Picture(noise(), profile=WIDE), "a.bmp a.gif", "colour profile"),
        (Picture(noise(1, 70_000)), "a.jpg a.webp a.gif", "70,000 pixels a side"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(tmp_path, picture, names, reason):
    for name in names.split():
        with pytest.raises(HyperinrError, match=f"cannot hold the image's {reason}"):
            write_picture(picture, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_opaque_alpha_and_srgb_are_no_loss(tmp_path):
    write_picture(Picture(noise(), np.full((12, 20), 255, np.uint8), SRGB), tmp_path / "a.bmp")
    assert_array_equal(Image.open(tmp_path / "a.bmp"), noise())


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_large_png_is_lossless_too(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr("hyperinr.io.images.writers.LARGE_PIXELS", 100)
    write_picture(Picture(noise(dtype=dtype)), tmp_path / "a.png")
    assert_array_equal(read_picture(tmp_path / "a.png").pixels, noise(dtype=dtype), strict=True)


def test_unknown_extension(tmp_path):
    with pytest.raises(UsageError, match=r"must end in one of \.png"):
        write_picture(Picture(noise()), tmp_path / "a.heic")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("missing_bytes", [10, 300, 3000])
def test_a_full_disk_keeps_the_old_file(tmp_path, suffix, missing_bytes):
    path, picture = tmp_path / f"a{suffix}", Picture(noise(64, 64))
    write_picture(picture, path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(HyperinrError, match="Cannot write"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - missing_bytes, limits[1]))
        try:
            write_picture(picture, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
