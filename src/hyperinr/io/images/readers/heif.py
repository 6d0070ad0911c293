"""HEIC and AVIF, which put different codecs in one kind of container."""

from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pi_heif
from PIL.AvifImagePlugin import AvifImageFile

from hyperinr.io.images import colour_spaces, exif
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.readers import pillow
from hyperinr.io.images.readers.decoded import SEVERAL_FRAMES, Decoded
from hyperinr.io.images.samples import divide_by_alpha, swaps_axes, to_full_range


def read_heic(file: BinaryIO, max_pixels: int) -> Decoded:
    container = pi_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    image = container[container.primary_index]
    check_size(image.size[1], image.size[0], max_pixels)
    samples = to_full_range(np.array(image), 2 ** image.info["bit_depth"] - 1)
    if image.premultiplied_alpha:
        divide_by_alpha(samples)
    tags = exif.parse(image.info["exif"])
    resolution = exif.resolution(tags)
    if resolution and swaps_axes(exif.orientation(tags)):
        resolution = resolution[1], resolution[0]
    return Decoded(
        samples,
        image.info.get("icc_profile") or _coded_profile(image.info, samples),
        1,  # libheif has applied the container's rotation, which the EXIF tag only repeats
        resolution,
        exif.captured(tags, image.info.get("xmp")),
        ["has several images: using the main one"] if len(container) > 1 else [],
    )


def read_avif(file: BinaryIO, max_pixels: int) -> Decoded:
    """Pillow knows neither the depth nor the colour codes. libheif reads those, but has no AV1 decoder."""
    image = AvifImageFile(file)
    check_size(image.height, image.width, max_pixels)
    file.seek(0)
    data = file.read()
    info = pi_heif.open_heif(data).info
    # imagecodecs cannot take one frame of an animation: given an index, it writes past its buffer.
    if info["bit_depth"] > 8 and not image.is_animated:
        samples = to_full_range(imagecodecs.avif_decode(data), 2 ** info["bit_depth"] - 1)
        decoded = pillow.describe(image, samples)
    else:
        decoded = pillow.decode(image)
    decoded.profile = decoded.profile or _coded_profile(info, decoded.samples)
    if image.is_animated:
        decoded.notes.append(SEVERAL_FRAMES)
    return decoded


def _coded_profile(info: dict[str, Any], samples: np.ndarray) -> bytes | None:
    codes = info.get("nclx_profile")
    if not codes:
        return None
    channels = 1 if np.atleast_3d(samples).shape[2] < 3 else 3
    return colour_spaces.from_codes(codes["color_primaries"], codes["transfer_characteristics"], channels)
