import os
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from hyperinr.errors import HyperinrError
from hyperinr.io.images.reading import as_picture, decode_picture, read_picture
from hyperinr.io.jobs.plans import find_inputs
from tests.io.images.files import SRGB, all_samples, grey_press_profile, noise, png_bytes, png_of_rows, save

FORMATS = {
    "a.png": {},
    "a.jpg": {},
    "progressive.jpg": {"progressive": True},
    "a.tif": {},
    "lzw.tif": {"compression": "tiff_lzw"},
    "a.webp": {"lossless": True},
    "a.bmp": {},
    "a.gif": {},
    "a.ppm": {},
    "a.avif": {},
    "a.heic": {},
}


def orientation(value):
    exif = Image.Exif()
    exif[274] = value
    return exif.tobytes()


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("channels", [1, 3])
def test_formats_agree_with_pillow(tmp_path, name, channels):
    path = save(tmp_path / name, noise(channels=channels), **FORMATS[name])
    expected = np.atleast_3d(Image.open(path).convert("L" if channels == 1 else "RGB"))
    assert_array_equal(all_samples(read_picture(path)), expected, strict=True)


def test_public_files_agree_with_pillow(shared_data):
    paths = find_inputs(shared_data / "formats")
    assert len(paths) > 180
    for path in paths:
        picture, image = read_picture(path), ImageOps.exif_transpose(Image.open(path))
        if image.mode.startswith("I"):
            assert_array_equal(picture.pixels[..., 0], image, path.name)
            continue
        expected = np.asarray(image.convert("RGBA"))
        high_bytes = all_samples(picture) >> (picture.depth - 8)  # all that Pillow keeps of 16-bit colour
        assert (high_bytes[..., : picture.channels] == expected[..., :3]).all(), path.name
        if path.name != "tbbn0g04.png":  # Pillow misses the transparent value of 4-bit grey
            assert (expected[..., 3] == (255 if picture.alpha is None else high_bytes[..., -1])).all(), (
                path.name
            )


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_samples_are_exact_whatever_the_gamma(dtype, channels):
    samples = noise(channels=channels, dtype=dtype)
    picture = decode_picture(png_bytes(samples, chunks=[(b"gAMA", struct.pack(">I", 100_000))]))
    assert_array_equal(all_samples(picture), samples, strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_pngs_transparent_colour(dtype, channels):
    samples = noise(channels=channels, dtype=dtype)
    picture = decode_picture(png_bytes(samples, chunks=[(b"tRNS", samples[0, 0].astype(">u2").tobytes())]))
    assert_array_equal(picture.pixels, samples, strict=True)
    assert_array_equal(picture.alpha, (samples != samples[0, 0]).any(2) * np.iinfo(dtype).max)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_an_interlaced_png_of_any_depth(bits):
    levels = noise(9, 11, 1) >> (8 - bits)
    digits = np.unpackbits(levels, axis=2)[..., -bits:]
    adam7 = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)
    rows = [row for y, x, down, across in adam7 for row in digits[y::down, x::across]]
    header = struct.pack(">IIBBBBB", 11, 9, bits, 0, 0, 0, 1)
    data = png_of_rows(header, b"".join(b"\0" + np.packbits(row).tobytes() for row in rows))
    assert_array_equal(decode_picture(data).pixels, levels * (255 // (2**bits - 1)))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_palette_with_transparency(tmp_path, bits):
    image = Image.fromarray(np.array([[0, 1]], np.uint8), "P")
    image.putpalette([10, 20, 30, 200, 100, 50])
    for name in ("a.png", "a.gif"):
        image.save(tmp_path / name, bits=bits, transparency=0)
        assert all_samples(read_picture(tmp_path / name)).tolist() == [[[10, 20, 30, 0], [200, 100, 50, 255]]]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.pbm"])
def test_one_bit_is_black_and_white(tmp_path, name):
    path = save(tmp_path / name, np.array([[[True], [False]]]))
    assert read_picture(path).pixels.tolist() == [[[255], [0]]]


@pytest.mark.parametrize("value", range(9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "jpeg.tif", "a.avif", "a.heic"])
def test_orientations(tmp_path, name, value):
    options = {"compression": "jpeg"} if name == "jpeg.tif" else {"lossless": True}
    value = max(value, name.endswith("tif"))  # TIFF has no orientation 0
    samples = noise(16, 24, channels=1 if name == "jpeg.tif" else 3)
    stored = Image.open(save(tmp_path / f"plain-{name}", samples, **options)).convert("RGB")
    stored.getexif()[274] = value
    picture = read_picture(save(tmp_path / name, samples, exif=orientation(value), **options))
    assert (picture.pixels == np.asarray(ImageOps.exif_transpose(stored))).all()


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
@pytest.mark.parametrize(
    ("profile", "expected"),
    [(None, (0, 255, 255)), (grey_press_profile(), (119, 119, 119))],
    ids=["bare", "icc"],
)
def test_cmyk_becomes_srgb(tmp_path, name, profile, expected):
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / name, icc_profile=profile)
    for picture in (read_picture(tmp_path / name), as_picture(Image.open(tmp_path / name))):
        assert_allclose(picture.pixels[0, 0], expected, atol=2)
        assert (picture.alpha, picture.profile) == (None, None)


def test_unused_fourth_byte_of_a_bmp_is_not_alpha(tmp_path):
    samples = noise(channels=4) * np.uint8([1, 1, 1, 0])
    assert_array_equal(all_samples(read_picture(save(tmp_path / "a.bmp", samples))), samples[..., :3])


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.tif", "a.avif"])
def test_first_frame_with_a_note(tmp_path, caplog, name):
    caplog.set_level("INFO")
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    red.save(tmp_path / name, lossless=True)
    read_picture(tmp_path / name)
    assert not caplog.text
    red.save(tmp_path / name, save_all=True, append_images=[blue], lossless=True)
    assert_allclose(read_picture(tmp_path / name).pixels[4, 4], (255, 0, 0), atol=name == "a.avif")
    assert "using the first" in caplog.text


def test_a_profile_for_other_pixels_is_dropped(tmp_path):
    assert read_picture(save(tmp_path / "a.jpg", noise(channels=1), icc_profile=SRGB)).profile is None


@pytest.mark.parametrize(
    "name",
    [
        "really-png.jpg",
        "no extension",
        "%04d #@ <UDIM>.png",
        "a?b=c.png",
        "写真 é.PNG",
        os.fsdecode(b"\xe9.png"),
    ],
)
def test_any_name(tmp_path, name):
    assert_array_equal(read_picture(save(tmp_path / name, format="PNG")).pixels, noise())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.98])
def test_truncated_files_get_one_line(tmp_path, capfd, name, share):
    path = save(tmp_path / name, noise(64, 64), **FORMATS[name])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(HyperinrError, match=f"^Cannot read .*{name}: .*truncated.*$"):
        read_picture(path)
    assert capfd.readouterr() == ("", "")


def test_a_jpeg_that_was_closed_early_is_not_filled_with_grey(tmp_path):
    with pytest.raises(HyperinrError, match="truncated"):
        decode_picture(save(tmp_path / "a.jpg", noise(64, 64)).read_bytes()[:2000] + b"\xff\xd9")


def test_a_harmless_jpeg_warning_passes_but_hides_nothing(tmp_path):
    clean = save(tmp_path / "a.jpg", noise(64, 64)).read_bytes()
    padded = clean.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    assert_array_equal(decode_picture(padded).pixels, decode_picture(clean).pixels)
    with pytest.raises(HyperinrError, match="truncated"):
        decode_picture(padded[:2000])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>Not found</html>", "web page"),
        (b"just some words " * 20, "not a PNG, JPEG"),
        (b"\xff\x0a" + bytes(40), "JPEG XL image, which hyperinr does not read"),
        (b"II*\0\x10\0\0\0CR\x02\0" + bytes(40), "camera raw file, which"),
        (b'<?xml version="1.0"?><svg/>', "SVG drawing, which"),
        (
            bytes(imagecodecs.jpeg8_encode(noise(dtype="uint16") >> 4, bitspersample=12)),
            "12-bit.*does not read",
        ),
        (b"P5 40000 40000 255 ", "limit of 1,000 megapixels"),
        (png_bytes(noise(), declared=(40_000, 40_000)), "limit of 1,000 megapixels"),
        (png_bytes(noise(), declared=(900_000, 900_000)), "limit of 1,000 megapixels"),
        (b"GIF89a\xff\xff\xff\xff" + bytes(40), "limit of 1,000 megapixels"),
    ],
    ids=range(11),
)
def test_bad_bytes(data, cause):
    with pytest.raises(HyperinrError, match=f"^Cannot read the image: .*{cause}"):
        decode_picture(data)


@pytest.mark.parametrize("name", FORMATS)
def test_a_lower_limit(tmp_path, name):
    with pytest.raises(HyperinrError, match=r"20x12 is past the limit of 0\.0001 megapixels"):
        decode_picture(save(tmp_path / name, **FORMATS[name]).read_bytes(), max_pixels=100)


def test_pil_images_and_arrays(tmp_path):
    rotated = save(tmp_path / "a.png", noise(channels=4), exif=orientation(6), icc_profile=SRGB)
    assert_array_equal(all_samples(as_picture(Image.open(rotated))), np.rot90(noise(channels=4), -1))
    assert as_picture(Image.open(rotated)).profile == SRGB
    deep = noise(channels=1, dtype="uint16")
    assert_array_equal(as_picture(Image.fromarray(deep[..., 0])).pixels, deep, strict=True)
    assert_array_equal(as_picture(deep[..., 0] / 65535).pixels, deep, strict=True)
    with pytest.raises(HyperinrError, match=r"not \(3, 12, 20\)"):
        as_picture(noise().transpose(2, 0, 1))


def test_reading_and_the_command_line_do_not_import_torch():
    code = "import sys, hyperinr.io.images.writing; from hyperinr.cli.main import main; main(['--help'])"
    subprocess.run([sys.executable, "-c", f"{code}; sys.exit('torch' in sys.modules)"], check=True)
