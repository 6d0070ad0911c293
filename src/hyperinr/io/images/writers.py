"""One writer for each format. A file gets what a Picture holds, and no other metadata."""

import io
import struct
import zlib
from collections.abc import Callable
from fractions import Fraction
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from hyperinr.io.images import colour_spaces, exif, profiles
from hyperinr.io.images.picture import Picture, Resolution
from hyperinr.io.images.readers.png import INCHES_PER_METRE

Writer = Callable[[Picture, BinaryIO], None]

# A large PNG is nearly always a photo. The filter "up" with run lengths packs one as well in 2/3 of the time.
LARGE_PIXELS = 10_000_000
_LIGHT = 2  # zlib's level: five times as fast as the default, for files a tenth larger
_AFTER_PNG_HEADER = 33
_MAX_DPI = (2**31 - 1) / INCHES_PER_METRE  # what PNG and BMP can count
_MAX_JFIF_DPI = 65_535
_BIG_TIFF_BYTES = 2**32 - 2**28  # leaves room for pixels that do not compress


def png(picture: Picture, file: BinaryIO) -> None:
    samples, kinds = _samples(picture), imagecodecs.PNG
    if picture.size[0] * picture.size[1] > LARGE_PIXELS:
        data = imagecodecs.png_encode(samples, _LIGHT, filter=kinds.FILTER.UP, strategy=kinds.STRATEGY.RLE)
    else:
        data = imagecodecs.png_encode(samples, _LIGHT, filter=kinds.FILTER.PAETH)
    file.write(data[:_AFTER_PNG_HEADER])
    for kind, body in _png_metadata(picture).items():
        file.write(struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body)))
    file.write(memoryview(data)[_AFTER_PNG_HEADER:])


def _png_metadata(picture: Picture) -> dict[bytes, bytes]:
    chunks = {}
    if profile := profiles.matching(picture.profile, picture.channels):
        if codes := colour_spaces.codes_in(profile):  # HDR viewers go by these
            chunks[b"cICP"] = codes
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(profile)
    if dpi := _resolution(picture):
        chunks[b"pHYs"] = struct.pack(">IIB", *(round(value * INCHES_PER_METRE) for value in dpi), 1)
    if picture.captured:
        chunks[b"eXIf"] = exif.pack(None, picture.captured).removeprefix(b"Exif\0\0")
    return chunks


def tiff(picture: Picture, file: BinaryIO) -> None:
    samples, dpi = _samples(picture), _resolution(picture)
    # tifffile writes no EXIF directory. TIFF/EP has these tags on the page, where EXIF readers find them too.
    dates = exif.date_tags(picture.captured) if picture.captured else {}
    tifffile.imwrite(
        file,
        samples,
        bigtiff=samples.nbytes > _BIG_TIFF_BYTES,
        photometric="rgb" if picture.channels == 3 else "minisblack",
        planarconfig="contig" if samples.ndim == 3 else None,
        extrasamples=None if picture.alpha is None else ["unassalpha"],
        compression="zlib",
        compressionargs={"level": _LIGHT},
        predictor=True,
        maxworkers=1,
        iccprofile=picture.profile,
        resolution=(_ratio(dpi[0]), _ratio(dpi[1])) if dpi else None,
        resolutionunit="inch" if dpi else None,
        datetime=picture.captured,
        extratags=[(code, "s", 0, text, True) for code, text in dates.items()],
        software=False,
        metadata=None,
    )


def _ratio(value: float) -> tuple[int, int]:
    return Fraction(value).limit_denominator(int(2**31 / max(value, 2**11))).as_integer_ratio()


def jpeg(picture: Picture, file: BinaryIO) -> None:
    dpi = _resolution(picture, _MAX_JFIF_DPI) or (0, 0)  # a microscope's fits only in the EXIF block
    _by_pillow(picture, file, "JPEG", quality=95, subsampling="4:4:4", dpi=dpi, exif=_exif(picture))


def webp(picture: Picture, file: BinaryIO) -> None:
    _by_pillow(picture, file, "WebP", lossless=True, exact=True, method=1, exif=_exif(picture))


def bmp(picture: Picture, file: BinaryIO) -> None:
    _by_pillow(picture, file, "BMP", dpi=_resolution(picture) or (0, 0))


def gif(picture: Picture, file: BinaryIO) -> None:
    _by_pillow(picture, file, "GIF")


def _by_pillow(picture: Picture, file: BinaryIO, name: str, **options: Any) -> None:
    data = io.BytesIO()  # given a real file, Pillow misses a write that the disk cuts short
    Image.fromarray(_samples(picture)).save(data, name, icc_profile=picture.profile, **options)
    file.write(data.getbuffer())


def _samples(picture: Picture) -> np.ndarray:
    """(H, W) for grey alone, else (H, W, C) with any alpha last."""
    if picture.alpha is not None:
        return np.ascontiguousarray(np.dstack([picture.pixels, picture.alpha]))
    return np.ascontiguousarray(picture.pixels[..., 0] if picture.channels == 1 else picture.pixels)


def _exif(picture: Picture) -> bytes:
    return exif.pack(_resolution(picture), picture.captured)


def _resolution(picture: Picture, most: float = _MAX_DPI) -> Resolution | None:
    return picture.resolution if picture.resolution and max(picture.resolution) <= most else None
