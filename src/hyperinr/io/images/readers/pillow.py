"""WebP, GIF and BMP, and images that Pillow has opened.

Readers build Pillow's classes directly: `Image.open` has a smaller size limit, set for the whole process.
"""

import struct
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.WebPImagePlugin import WebPImageFile

from hyperinr.io.images import colour_spaces, exif, profiles
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.picture import Resolution
from hyperinr.io.images.readers.decoded import SEVERAL_FRAMES, Decoded
from hyperinr.io.images.samples import from_samples


def read_webp(file: BinaryIO, max_pixels: int) -> Decoded:
    image = WebPImageFile(file)
    decoded = _first_frame(image, max_pixels)
    if b"VP8 " in _webp_chunk_types(file):
        decoded.samples = _without_rounded_hue(decoded.samples)
    return _grey_as_one_channel(decoded)


def read_gif(file: BinaryIO, max_pixels: int) -> Decoded:
    width, height = struct.unpack("<6xHH", file.read(10))
    check_size(height, width, max_pixels)  # opening may already allocate a frame
    file.seek(0)
    image = GifImageFile(file)
    left, top, right, bottom = image.dispose_extent or (0, 0, *image.size)
    decoded = _first_frame(image, max_pixels)
    if (right - left, bottom - top) != image.size:  # viewers leave the rest of the canvas clear
        canvas = np.zeros((image.height, image.width, 4), np.uint8)
        image.seek(0)
        canvas[top:bottom, left:right] = np.asarray(image.convert("RGBA"))[top:bottom, left:right]
        decoded.samples = canvas
    return _grey_as_one_channel(_without_unused_alpha(decoded, 255))


def read_bmp(file: BinaryIO, max_pixels: int) -> Decoded:
    decoded = _first_frame(BmpImageFile(file), max_pixels)
    file.seek(14)
    header = file.read(124)
    if header[:4] == b"\x7c\0\0\0" and header[56:60] == b"DEBM":  # the newest header, and a profile
        offset, length = struct.unpack_from("<II", header, 112)
        file.seek(14 + offset)
        decoded.profile = file.read()[:length]
    return _grey_as_one_channel(_without_unused_alpha(decoded, 0, 255))


def decode(image: Image.Image) -> Decoded:
    if image.mode == "CMYK":
        samples = profiles.cmyk_to_srgb(np.asarray(image), image.info.get("icc_profile"))
    elif image.mode == "LAB":
        lightness, *axes = (np.asarray(band) for band in image.split())
        samples = colour_spaces.lab_to_srgb(np.dstack([lightness, *axes]), signed=False)
    elif image.mode.startswith(("I", "F")):  # converting these would clip them to 8 bits
        samples = np.asarray(image)
        if image.mode == "I" and samples.min() >= 0 and samples.max() < 2**16:
            samples = samples.astype(np.uint16)
    else:
        mode = ("L" if Image.getmodebase(image.mode) == "L" else "RGB") + "A" * image.has_transparency_data
        samples = np.array(image if image.mode == mode else image.convert(mode))
    return describe(image, samples)


def describe(image: Image.Image, samples: np.ndarray) -> Decoded:
    """The samples, with what Pillow found beside them."""
    tags, info = exif.of_image(image), image.info
    profile = info.get("icc_profile")
    if profile is None and "srgb" not in info:
        channels = 1 if Image.getmodebase(image.mode) == "L" else 3
        profile = colour_spaces.from_gamma(info.get("gamma"), info.get("chromaticity"), channels)
    resolution = _own_resolution(image) or exif.resolution(tags)
    return Decoded(samples, profile, exif.orientation(tags), resolution, exif.captured(tags, info.get("xmp")))


def _own_resolution(image: Image.Image) -> Resolution | None:
    """The one in the format's header. Pillow makes one up for a JPEG or TIFF that has none."""
    is_stated = image.format in ("PNG", "BMP") or image.info.get("jfif_unit") in (1, 2)
    return exif.checked_resolution(*image.info["dpi"]) if is_stated and "dpi" in image.info else None


def _first_frame(image: Image.Image, max_pixels: int) -> Decoded:
    check_size(image.height, image.width, max_pixels)
    decoded = decode(image)
    if getattr(image, "is_animated", False):
        decoded.notes.append(SEVERAL_FRAMES)
    return decoded


def _webp_chunk_types(file: BinaryIO) -> set[bytes]:
    """Up to the first frame's pixels, whose type says whether they are lossy."""
    types: set[bytes] = set()
    file.seek(12)
    while not types & {b"VP8 ", b"VP8L"}:
        kind, length = struct.unpack("<4sI", file.read(8))
        types.add(kind)
        file.seek(16 if kind == b"ANMF" else length + length % 2, 1)  # a frame holds chunks of its own
    return types


def _without_rounded_hue(samples: np.ndarray) -> np.ndarray:
    """Lossy WebP decodes a grey picture to channels that are up to one level apart."""
    visible = samples[..., 3] > 0 if samples.shape[2] == 4 else True
    green = samples[..., 1].astype(np.int16)
    if not any(np.any(abs(samples[..., channel] - green) > 1, where=visible) for channel in (0, 2)):
        samples[..., 0] = samples[..., 2] = samples[..., 1]
    return samples


def _without_unused_alpha(decoded: Decoded, *levels: int) -> Decoded:
    """GIFs often name a transparent colour that no pixel has, and BMPs leave their fourth byte at zero."""
    samples = np.atleast_3d(decoded.samples)
    if samples.shape[2] in (2, 4) and any((samples[..., -1] == level).all() for level in levels):
        decoded.samples = samples[..., :-1]
    return decoded


def _grey_as_one_channel(decoded: Decoded) -> Decoded:
    """These formats have no other way to store grey than as colour."""
    samples = np.atleast_3d(decoded.samples)
    if samples.shape[2] >= 3 and decoded.profile is None and from_samples(samples).is_grey:
        decoded.samples = samples[..., 2:]
    return decoded
