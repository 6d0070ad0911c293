"""What is particular to each format but TIFF."""

import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from hyperinr.io.images.reading import decode_picture, read_picture
from hyperinr.io.jobs.plans import find_inputs
from tests.io.images.files import WIDE, all_samples, noise, save, smooth


def riff_chunk(kind, body):
    return kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def sticker(patch):
    """An animation of 48x32 whose frames are `patch`, 6 pixels from the left and 4 from the top."""
    still = io.BytesIO()
    Image.fromarray(patch).save(still, "WebP", lossless=True)
    numbers = 3, 2, patch.shape[1] - 1, patch.shape[0] - 1, 100
    frame = b"".join(number.to_bytes(3, "little") for number in numbers) + b"\0" + still.getvalue()[12:]
    canvas = riff_chunk(b"VP8X", b"\x12\0\0\0" + (47).to_bytes(3, "little") + (31).to_bytes(3, "little"))
    return riff_chunk(
        b"RIFF", b"WEBP" + canvas + riff_chunk(b"ANIM", bytes(6)) + riff_chunk(b"ANMF", frame) * 2
    )


def test_around_a_small_first_frame_a_webp_is_clear(tmp_path):
    expected = np.zeros((32, 48, 4), np.uint8)
    expected[4:16, 6:26] = np.dstack([noise(), np.full((12, 20), 255)])
    (tmp_path / "sticker.webp").write_bytes(sticker(noise()))
    other = save(tmp_path / "other.webp", noise(32, 48, 4), lossless=True)
    read_picture(other)  # leaves its pixels in freed memory of just that size
    assert_array_equal(all_samples(read_picture(tmp_path / "sticker.webp")), expected)
    decode_picture(other.read_bytes())
    assert_array_equal(all_samples(decode_picture(sticker(noise()))), expected)


def test_around_a_small_first_frame_a_gif_is_clear(tmp_path):
    data = save(tmp_path / "a.gif").read_bytes()
    samples = all_samples(decode_picture(data[:6] + struct.pack("<HH", 30, 16) + data[10:]))
    assert_array_equal(samples[:12, :20, :3], decode_picture(data).pixels)
    assert samples[:12, :20, 3].all() and not samples[12:].any() and not samples[:, 20:].any()


def test_a_gain_map_is_left_aside(tmp_path, caplog):
    caplog.set_level("INFO")
    light = np.dstack([(smooth() / 255) ** 2.2 * 4, np.ones((32, 48))]).astype(np.float16)
    data = bytes(imagecodecs.ultrahdr_encode(light))
    assert_array_equal(all_samples(decode_picture(data)), Image.open(io.BytesIO(data)), strict=True)
    assert not caplog.text


def test_faulty_exif_does_not_spoil_the_picture(tmp_path, recwarn):
    for name in ("a.jpg", "a.png", "a.webp"):
        for block in (b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08\0\0\0\x05\0abc"):
            assert read_picture(save(tmp_path / name, exif=block)).size == (12, 20)


@pytest.mark.parametrize("name", ["a.heic", "a.avif", "IMG_1.HEIF"])
def test_phone_and_web_formats_are_found_and_read(tmp_path, name):
    alpha = np.tile(np.uint8([0, 255]).repeat(24), (32, 1))
    save(tmp_path / name, np.dstack([smooth(), alpha]), quality=95, icc_profile=WIDE)
    (path,) = find_inputs(tmp_path)
    picture = read_picture(path)
    assert abs(picture.pixels - smooth().astype(int))[:, 24:].mean() < 2
    assert_allclose(picture.alpha, alpha.astype(int), atol=3)
    assert picture.profile == WIDE


@pytest.mark.parametrize("channels", [1, 3])
def test_ten_bits_are_kept(channels):
    ramp = np.tile(np.linspace(0, 1023, 1024).astype(np.uint16)[:, None], (16, 1, channels))
    heic = io.BytesIO()
    mode = "RGB;16" if channels == 3 else "I;16"
    pillow_heif.from_bytes(mode, (1024, 16), (ramp << 6).tobytes()).save(heic, quality=-1, chroma=444)
    for data in heic.getvalue(), imagecodecs.avif_encode(ramp.squeeze(), 100, bitspersample=10):
        assert_allclose(decode_picture(bytes(data)).pixels, ramp * (65535 / 1023), atol=65)


@given(st.integers(1, 65535), st.sampled_from([1, 3]), st.booleans())
def test_a_pnm_is_white_at_its_stated_peak(peak, channels, is_text):
    stored = (noise(3, 5, channels, "uint16").astype(int) % (peak + 1)).astype("u1" if peak < 256 else ">u2")
    body = " ".join(map(str, stored.ravel())).encode() if is_text else stored.tobytes()
    kind = 2 + (channels == 3) + 3 * (not is_text)
    pixels = decode_picture(f"P{kind}\n# a comment 7\n5 3\n{peak}\n".encode() + body).pixels
    assert_allclose(pixels, stored * ((255 if peak < 256 else 65535) / peak), atol=0.5)


def test_bits_as_text_and_floats():
    assert decode_picture(b"P1 3 2\n010\n1 1 0").pixels[..., 0].tolist() == [[255, 0, 255], [0, 0, 255]]
    floats = b"Pf 1 2 -1.0\n" + struct.pack("<2f", 0, 1)
    assert decode_picture(floats).pixels.ravel().tolist() == [65535, 0]


def test_a_bmp_with_alpha_and_a_profile():
    masks = 0xFF0000, 0xFF00, 0xFF, 0xFF000000
    header = struct.pack("<IiiHHI20x4I4s52xII4x", 124, 1, 1, 1, 32, 3, *masks, b"DEBM", 128, len(WIDE))
    picture = decode_picture(b"BM" + struct.pack("<8xI", 138) + header + bytes([30, 20, 10, 99]) + WIDE)
    assert (all_samples(picture).ravel().tolist(), picture.profile) == ([10, 20, 30, 99], WIDE)


def test_public_awkward_files(shared_data):
    def read(name):
        return read_picture(shared_data / "awkward" / name)

    source = read("source.png").pixels.astype(int)
    errors = {"zstd.tif": 0, "lab.tif": 1, "gain-map.jpg": 5, "photo.heic": 5, "photo.avif": 5}
    for name, error in errors.items():
        assert abs(all_samples(read(name)) - source).mean() <= error, name
    assert read("gain-map-dim.jpg").pixels.mean() == pytest.approx(49, abs=1)
    assert read("float-just-over-one.tif").pixels.max() == 65535
    assert all_samples(read("two-bands.tif")).shape[2] == 1
    assert np.median(read("12-bit-hot-pixel.png").pixels) < 4096
    assert not all_samples(read("sticker.webp"))[0].any()
