"""Small image files, made without the code under test."""

import struct
import zlib

import numpy as np
import pillow_heif
from PIL import Image, ImageCms

pillow_heif.register_heif_opener()  # to write HEIC, which the product only reads

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# A valid RGB profile that does not go by the name sRGB.
WIDE = SRGB.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))


def noise(height=12, width=20, channels=3, dtype="uint8", seed=0):
    peak = np.iinfo(dtype).max
    return np.random.default_rng(seed).integers(0, peak, (height, width, channels), dtype, endpoint=True)


def save(path, samples=None, **options):
    samples = noise() if samples is None else samples
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples).save(path, **options)
    return path


def smooth(height=32, width=48):
    """Colours that a lossy codec keeps well."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([60 + 2 * x, 200 - 3 * y, 90 + x + y]).astype(np.uint8)


def png_bytes(samples, *, declared=None, chunks=()):
    """A PNG of any depth and one to four channels, which Pillow cannot all write."""
    height, width = declared or samples.shape[:2]
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[samples.shape[2]]
    header = struct.pack(">IIBBBBB", width, height, 8 * samples.itemsize, colour_type, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(samples.dtype.newbyteorder(">")).tobytes() for row in samples)
    return png_of_rows(header, rows, chunks)


def png_of_rows(header, rows, chunks=()):
    parts = [(b"IHDR", header), *chunks, (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in parts
    )


def grey_press_profile():
    """A CMYK profile with neutral inks: none is white, all four are black, and others give L* = 50."""
    ramp = bytes(range(256))
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    lab = bytes([255, 128, 128]) + bytes([128, 128, 128]) * 14 + bytes([0, 128, 128])
    table = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + identity + ramp * 4 + lab + ramp * 3
    body = struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", 128 + len(body), 0x02100000, b"scnr", b"CMYK", b"Lab ", b"acsp"
    )
    return (header + SRGB[68:80]).ljust(128, b"\0") + body


def all_samples(picture):
    return picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
