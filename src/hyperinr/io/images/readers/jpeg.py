"""JPEG. A gain map, depth map or preview after the main image is left aside, as by any viewer without HDR."""

import re
from typing import BinaryIO

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from hyperinr.errors import HyperinrError
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.readers import pillow
from hyperinr.io.images.readers.decoded import DAMAGED, Decoded, unsupported

_LOST_DATA = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
_NO_DECODER = re.compile("unsupported JPEG process", re.IGNORECASE)


def read(file: BinaryIO, max_pixels: int) -> Decoded:
    image = JpegImageFile(file)
    check_size(image.height, image.width, max_pixels)
    file.seek(0)
    samples = _whole_samples(file.read(), image.mode)
    if samples is None or image.mode == "CMYK":
        return pillow.decode(image)
    return pillow.describe(image, samples)


def _whole_samples(data: bytes, mode: str) -> np.ndarray | None:
    """Pillow fills lost data with grey and says nothing, so a strict decoder goes first.

    That also stops at harmless quirks, such as padding between markers. Then there is no result.
    """
    try:
        return simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else mode, strict=True)
    except ValueError as error:
        if _LOST_DATA.search(str(error)):
            raise HyperinrError(DAMAGED) from error
        if _NO_DECODER.search(str(error)):
            raise unsupported("a hierarchical or other rare kind of JPEG") from error
        return None
