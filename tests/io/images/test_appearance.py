"""What a result keeps of its source: greyness, the meaning of its colours, resolution and date."""

import base64
import io
import struct
from datetime import datetime, timedelta, timezone

import imagecodecs
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image, ImageCms, PngImagePlugin

import hyperinr
from hyperinr.io.images.picture import Picture
from hyperinr.io.images.reading import as_picture, decode_picture, read_picture
from hyperinr.io.images.writing import encode_png, write_picture
from hyperinr.io.stored_appearance import take_appearance
from hyperinr.models.pictures import render_pictures
from hyperinr.tracking.serving import answer
from tests.io.images.files import SRGB, noise, png_bytes, save

TAKEN = datetime(2020, 5, 17, 9, 30, tzinfo=timezone(timedelta(hours=2)))
WITH_METADATA = ["a.jpg", "a.png", "a.tif", "a.webp"]
P3 = 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000


@pytest.fixture(scope="module")
def upscaler():
    return hyperinr.load("photos-sr")


def results(model, path):
    """At twice the size: in a batch, through an .inr file, and served."""
    picture = read_picture(path)
    size = 2 * picture.size[0], 2 * picture.size[1]
    model(path).save(path.with_suffix(".inr"))
    (served,) = answer(model, [{"image": base64.b64encode(path.read_bytes()).decode(), "scale": 2}])
    return [
        render_pictures(model, [(picture, size)] * 2)[1],
        hyperinr.Field.load(path.with_suffix(".inr")).picture(size),
        decode_picture(base64.b64decode(served)),
    ]


def shown(data):
    """The sRGB values that a viewer with colour management shows for a file."""
    image = Image.open(io.BytesIO(data))
    profiles = io.BytesIO(image.info["icc_profile"]), io.BytesIO(SRGB)
    flags = ImageCms.Flags.NOOPTIMIZE
    return np.asarray(ImageCms.profileToProfile(image, *profiles, outputMode="RGB", flags=flags), int)


def camera_exif():
    exif = Image.Exif()
    exif.update({271: "A maker", 282: 300, 283: 150, 296: 2, 306: "2024:01:01 00:00:00"})
    exif[34665] = {36867: "2020:05:17 09:30:00", 36881: "+02:00"}
    exif[34853] = {1: "N", 2: (48.0, 51.0, 30.0)}
    return exif.tobytes()


@pytest.mark.parametrize("name", [*WITH_METADATA, "a.ppm", "a.bmp", "a.gif", "a.avif", "a.heic"])
def test_grey_saved_as_rgb_gets_no_hue(tmp_path, upscaler, name):
    dithered = (noise(channels=1) > 127).repeat(3, 2) * np.uint8(255)
    for result in results(upscaler, save(tmp_path / name, dithered)):
        assert not np.ptp(result.pixels, axis=2).any()
        assert result.channels == read_picture(tmp_path / name).channels


def test_hidden_colour_is_no_hue_and_one_visible_pixel_is(monkeypatch):
    monkeypatch.setattr("hyperinr.io.images.picture.BAND_PIXELS", 40)
    pixels, alpha = noise(channels=1).repeat(3, 2), np.full((12, 20), 255, np.uint8)
    pixels[-1, -1], alpha[-1, -1] = (9, 9, 10), 0
    assert Picture(pixels, alpha).is_grey and not Picture(pixels).is_grey


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize(
    ("chunk", "expected"),
    [
        ((b"gAMA", struct.pack(">I", 100_000)), 137),  # a quarter of the light
        ((b"gAMA", struct.pack(">I", 55_556)), 81),
        ((b"cICP", bytes([1, 8, 0, 1])), 137),
        ((b"cICP", bytes([1, 13, 0, 0])), 56),  # black is 16 and white 235
    ],
)
def test_a_stated_curve_looks_the_same_afterwards(tmp_path, chunk, expected, name, channels):
    picture = decode_picture(png_bytes(np.full((8, 8, channels), 64, np.uint8), chunks=[chunk]))
    write_picture(picture, tmp_path / name)
    assert_allclose(shown((tmp_path / name).read_bytes()), expected, atol=1)


def test_stated_primaries_look_the_same_afterwards(tmp_path):
    red = np.tile(np.uint8([234, 51, 35]), (16, 16, 1))  # sRGB's red, in Display P3
    codes = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 0}
    for data in (
        png_bytes(red, chunks=[(b"cHRM", struct.pack(">8I", *P3))]),
        png_bytes(red, chunks=[(b"cICP", bytes([12, 13, 0, 1])), (b"gAMA", struct.pack(">I", 100_000))]),
        bytes(imagecodecs.avif_encode(red, 100, primaries=12, transfer=13)),
        save(tmp_path / "a.heic", red, quality=-1, chroma=444, **codes).read_bytes(),
    ):
        assert_allclose(shown(encode_png(decode_picture(data)))[0, 0], (255, 0, 0), atol=3)


@pytest.mark.parametrize(("transfer", "paper_white"), [(16, 148), (18, 191)], ids=["PQ", "HLG"])
def test_hdr_keeps_its_codes_and_is_bright_without_them(transfer, paper_white):
    chunk = b"cICP", bytes([9, transfer, 0, 1])
    source = decode_picture(png_bytes(np.full((4, 4, 3), paper_white, np.uint8), chunks=[chunk]))
    data = encode_png(source)
    assert b"".join(chunk) in data and decode_picture(data).profile == source.profile
    assert_allclose(shown(data), 225, atol=2)  # three quarters of the light, to leave room for highlights


@pytest.mark.parametrize(
    "chunks",
    [
        [(b"gAMA", struct.pack(">I", 45_455))],
        [(b"sRGB", b"\0"), (b"gAMA", struct.pack(">I", 100_000))],
        [(b"cICP", bytes([1, 13, 0, 1]))],
        [(b"gAMA", bytes(4)), (b"cHRM", bytes(32))],
    ],
)
def test_srgb_and_nonsense_need_no_profile(chunks):
    assert decode_picture(png_bytes(noise(), chunks=chunks)).profile is None


@pytest.mark.parametrize("name", [*WITH_METADATA, "a.avif", "a.heic"])
def test_results_keep_the_printed_size_and_the_date(tmp_path, upscaler, name):
    for result in results(upscaler, save(tmp_path / name, exif=camera_exif())):
        assert result.resolution == pytest.approx((600, 300))
        assert result.captured == TAKEN


def test_a_crop_has_the_resolution_of_the_whole():
    appearance = Picture(noise(), resolution=(300, 300)).appearance
    part = appearance.picture(torch.zeros(3, 5, 7), (24, 60), (1, 2, 7, 5))
    assert part.resolution == pytest.approx((900, 600))


@pytest.mark.parametrize("name", WITH_METADATA)
def test_files_as_others_read_them(tmp_path, name):
    write_picture(read_picture(save(tmp_path / "in.jpg", exif=camera_exif())), tmp_path / name)
    image = Image.open(tmp_path / name)
    exif = image.getexif()
    tags = {**exif, **exif.get_ifd(34665)}
    assert (image.info.get("dpi") or (tags[282], tags[283])) == pytest.approx((300, 150), abs=0.02)
    assert (tags[36867], tags[36881]) == ("2020:05:17 09:30:00", "+02:00")
    assert 34853 not in tags and 271 not in tags
    assert read_picture(tmp_path / name).captured == TAKEN


@pytest.mark.parametrize("name", [*WITH_METADATA, "a.bmp"])
@given(st.floats(20, 5e7), st.floats(20, 5e7))
def test_any_resolution_comes_back(tmp_path_factory, name, across, down):
    path = tmp_path_factory.getbasetemp() / name
    write_picture(Picture(noise(), resolution=(across, down)), path)
    assert read_picture(path).resolution == pytest.approx((across, down), rel=1e-4, abs=0.5)


@pytest.mark.parametrize("name", [*WITH_METADATA, "a.bmp", "a.gif"])
def test_none_is_made_up(tmp_path, name):
    write_picture(Picture(noise()), tmp_path / name)
    for picture in read_picture(tmp_path / name), as_picture(Image.open(tmp_path / name)):
        assert (picture.resolution, picture.captured) == (None, None)


@pytest.mark.parametrize("name", [*WITH_METADATA, "a.avif", "a.heic"])
def test_resolution_turns_with_the_picture(tmp_path, name):
    exif = Image.Exif()
    exif.update({274: 6, 282: 300, 283: 150})
    assert read_picture(save(tmp_path / name, exif=exif.tobytes())).resolution == (150, 300)


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("XML:com.adobe.xmp", '<rdf:Description photoshop:DateCreated="2020-05-17T09:30:00+02:00"/>'),
        ("Raw profile type exif", f"\nexif\n{len(camera_exif())}\n{camera_exif().hex()}\n"),
    ],
    ids=["XMP", "ImageMagick"],
)
def test_a_date_in_a_pngs_text(tmp_path, keyword, text):
    for add in PngImagePlugin.PngInfo.add_text, PngImagePlugin.PngInfo.add_itxt:
        info = PngImagePlugin.PngInfo()
        add(info, keyword, text, zip=True)
        assert read_picture(save(tmp_path / "a.png", pnginfo=info)).captured == TAKEN


def test_a_clock_that_was_never_set(tmp_path):
    exif = Image.Exif()
    exif[306] = "0000:00:00 00:00:00"
    assert read_picture(save(tmp_path / "a.jpg", exif=exif)).captured is None


def test_an_inr_file_of_format_3_has_none_of_this():
    appearance = take_appearance({}, {"channels": 3, "depth": 8}, (4, 4))
    assert (appearance.grey_as_rgb, appearance.inches, appearance.captured) == (False, None, None)
