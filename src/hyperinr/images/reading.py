"""Files, bytes, PIL images and arrays as Pictures."""

import logging
import mmap
import os
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from PIL import Image, ImageOps, JpegImagePlugin

from hyperinr.errors import HyperinrError
from hyperinr.images import profiles
from hyperinr.images.library import scratch_path, straight_alpha
from hyperinr.images.limits import MAX_PIXELS, check_size, describe_limit
from hyperinr.images.picture import Picture
from hyperinr.images.samples import as_integers, divide_by_alpha, from_samples, upright
from hyperinr.storage.paths import utf8_name

logger = logging.getLogger(__name__)

FORMATS = ("png", "jpeg", "tiff", "webp", "bmp", "gif", "pnm")
PNG_END = b"IEND\xaeB`\x82"
DAMAGED = "The file is truncated or damaged."
NOT_AN_IMAGE = "It is not a whole PNG, JPEG, TIFF, WebP, BMP, GIF or PNM image."
_CONVERTED_SPACES = ("YCbCr", "CIELAB", "ICCLAB", "ITULAB", "LOGL", "LOGLUV")
_LOST_JPEG_DATA = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)


def read_picture(path: Path | str) -> Picture:
    """Read an image file, upright and at its full depth. Its content decides the format, not its name."""
    return _read(Path(path), str(path), MAX_PIXELS)


def decode_picture(data: bytes, max_pixels: int = MAX_PIXELS) -> Picture:
    """Read the bytes of an image file. One that declares more than `max_pixels` is not decoded."""
    with scratch_path() as path:
        path.write_bytes(data)
        return _read(path, "the image", max_pixels)


def as_picture(image: Any) -> Picture:
    """Take a path, a PIL image, a (height, width[, channels]) array or a Picture."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        return read_picture(Path(image))
    if isinstance(image, Image.Image):
        return _from_pillow(image)
    return from_samples(np.asarray(image))


def _read(path: Path, label: str, max_pixels: int) -> Picture:
    try:
        is_animated_png = _inspect_bytes(path, max_pixels)
        with utf8_name(path) as name:
            file = _open(name, max_pixels)
            try:
                picture = _decode(file, name, label)
                if is_animated_png or file.seek_subimage(1, 0):
                    logger.info("%s has several frames or pages: using the first.", label)
            finally:
                file.geterror()  # or the library prints what is left unread
                file.close()
    except (HyperinrError, OSError, SyntaxError) as error:  # SyntaxError is how Pillow refuses a file
        raise HyperinrError(f"Cannot read {label}: {getattr(error, 'strerror', None) or error}") from error
    return picture


def _inspect_bytes(path: Path, max_pixels: int) -> bool:
    """Name the faults that the library finds late or words badly, and say whether this is a PNG animation."""
    if not path.is_file():
        raise HyperinrError("It is not a file." if path.exists() else "There is no such file.")
    if path.stat().st_size == 0:
        raise HyperinrError("The file is empty.")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:256].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise HyperinrError("It is a web page or other markup, not an image.")
        if data[:4] == b"GIF8" and len(data) >= 10:  # opening a GIF already decodes it
            width, height = struct.unpack("<HH", data[6:10])
            check_size(height, width, max_pixels)
        if data[:4] != b"\x89PNG":
            return False
        if data.rfind(PNG_END) < 0:  # libpng would print a line of its own
            raise HyperinrError(DAMAGED)
        return data.find(b"\0\0\0\x08acTL", 0, data.find(b"IDAT")) > 0


def _open(name: str, max_pixels: int, *, raw_colour: bool = False) -> oiio.ImageInput:
    config = straight_alpha(oiio.ImageSpec())
    config.attribute("oiio:RawColor", int(raw_colour))
    file = oiio.ImageInput.open(name, config)
    if file is None:
        if re.search("exceed|too large|header claims", oiio.geterror()):
            raise HyperinrError(
                f"It declares more pixels than it holds, or than {describe_limit(max_pixels)}."
            )
        raise HyperinrError(NOT_AN_IMAGE)
    if file.format_name() not in FORMATS:
        raise HyperinrError(NOT_AN_IMAGE)
    spec = file.spec()
    check_size(spec.height, spec.width, max_pixels)
    if spec.depth > 1 or spec.nchannels > (4 if spec.channelnames[0] == "Y" else 8):
        raise HyperinrError("It holds a volume or many bands, not a grey or colour image.")
    return file


def _samples(file: oiio.ImageInput, name: str) -> np.ndarray:
    samples, warning = file.read_image(file.spec().format), file.geterror()
    # A JPEG that ends early is padded with grey, and only a warning tells.
    if samples is None or _LOST_JPEG_DATA.search(warning):
        raise HyperinrError(DAMAGED)
    if warning and file.format_name() == "jpeg":  # a harmless warning hides all later ones
        with JpegImagePlugin.JpegImageFile(name) as image:
            image.load()
    return as_integers(samples)


def _decode(file: oiio.ImageInput, name: str, label: str) -> Picture:
    spec, kind = file.spec(), file.format_name()
    stored_profile = spec.getattribute("ICCProfile")
    profile = None if stored_profile is None else bytes(stored_profile)
    samples = _samples(file, name)
    if spec.get_string_attribute("jpeg:ColorSpace") in ("CMYK", "YCbCrK"):
        with JpegImagePlugin.JpegImageFile(name) as image:  # OpenImageIO does not hand out a JPEG's inks
            samples = profiles.cmyk_to_srgb(np.asarray(image), profile)
    elif kind == "tiff":
        samples = _tiff_colours(samples, spec, name, profile, label)
    elif samples.shape[2] == 4 and _is_padding(samples[..., 3], kind):
        samples = samples[..., :3]
    picture = from_samples(samples, profile, spec.get_int_attribute("Orientation", 1))
    if kind in ("gif", "webp", "bmp") and picture.profile is None and picture.is_grey:
        return Picture(picture.pixels[..., :1].copy(), picture.alpha)  # these store grey as colour
    return picture


def _is_padding(fourth_channel: np.ndarray, kind: str) -> bool:
    """Every GIF is read with alpha, and most 32-bit BMPs leave their fourth byte unused."""
    is_opaque = kind in ("gif", "bmp") and fourth_channel.min() == 255
    return bool(is_opaque or (kind == "bmp" and not fourth_channel.any()))


def _tiff_colours(
    samples: np.ndarray, spec: oiio.ImageSpec, name: str, profile: bytes | None, label: str
) -> np.ndarray:
    """TIFF's many ways to store colour, as grey or RGB and then straight alpha."""
    space = spec.get_string_attribute("tiff:ColorSpace")
    is_jpeg = "jpeg" in spec.get_string_attribute("compression")
    # For these, libtiff's own conversion runs: it gives RGB, premultiplies, and flips without transposing.
    is_converted = space in _CONVERTED_SPACES or (is_jpeg and samples.shape[2] != 3)
    if is_converted:
        samples = upright(samples, (spec.get_int_attribute("Orientation", 1) - 1) % 4 + 1)
    is_cmyk = space == "CMYK" and not is_jpeg
    if is_cmyk:
        inks = _open(name, MAX_PIXELS, raw_colour=True)
        samples, spec = _samples(inks, name), inks.spec()
    elif (
        space == "color separated" and not is_converted
    ):  # the library's name for inks with any fifth channel
        if samples.shape[2] != 5 or not spec.get_int_attribute("tiff:UnassociatedAlpha"):
            raise HyperinrError("It has other inks than plain CMYK. Save it as RGB.")
        is_cmyk, spec.alpha_channel = True, 4
    colours = 4 if is_cmyk else 1 if spec.channelnames[0] == "Y" else 3
    has_alpha = spec.alpha_channel >= colours
    if samples.shape[2] > colours + has_alpha:
        logger.info("%s has channels beside its colour and alpha: leaving them out.", label)
        samples = samples[..., [*range(colours), *[spec.alpha_channel] * has_alpha]]
    if has_alpha and (is_converted or not spec.get_int_attribute("tiff:UnassociatedAlpha")):
        divide_by_alpha(samples)
    if spec.get_int_attribute("tiff:PhotometricInterpretation", 1) == 0 and spec.format != oiio.TypeUInt8:
        samples[..., 0] = ~samples[..., 0]  # zero is white, which the library corrects at 8 bits only
    if is_cmyk:
        return np.dstack([profiles.cmyk_to_srgb(samples[..., :4], profile), samples[..., 4:]])
    return samples


def _from_pillow(image: Image.Image) -> Picture:
    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if image.mode == "CMYK":
        return from_samples(profiles.cmyk_to_srgb(np.asarray(image), profile))
    if image.mode.startswith(("I", "F")):  # converting these would clip them to 8 bits
        samples = np.asarray(image)
        is_16_bit = image.mode == "I" and samples.min() >= 0 and samples.max() < 2**16
        return from_samples(samples.astype(np.uint16) if is_16_bit else samples, profile)
    mode = ("L" if Image.getmodebase(image.mode) == "L" else "RGB") + "A" * image.has_transparency_data
    return from_samples(np.array(image.convert(mode)), profile)
