"""Files, bytes, PIL images and arrays as Pictures."""

import io
import logging
import os
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from hyperinr.errors import HyperinrError
from hyperinr.io.images.limits import MAX_PIXELS
from hyperinr.io.images.picture import Picture
from hyperinr.io.images.readers import pillow
from hyperinr.io.images.readers.decoded import DAMAGED, unsupported
from hyperinr.io.images.readers.table import HEAD_BYTES, reader_for
from hyperinr.io.images.samples import from_samples

logger = logging.getLogger(__name__)

# These log remarks on harmless quirks of a file, which Python prints unless their logger has a handler.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())

# The libraries tell a feature that they lack from a fault of the file only by their words.
_LACKS_A_FEATURE = re.compile(
    "unsupported|not supported|not implemented|cannot handle|no decoding plugin|limit", re.IGNORECASE
)


def read_picture(path: Path | str, source: object = None) -> Picture:
    """Read an image file, upright and at its full depth. Its content decides the format, not its name.

    Notes on the file name `source`, if it is a copy of one.
    """
    try:  # without a Path, whose parsing shows in a folder of small files
        if not os.path.isfile(path):  # noqa: PTH113
            raise HyperinrError("It is not a file." if Path(path).exists() else "There is no such file.")
        with open(path, "rb") as stream:  # noqa: PTH123
            return _read(stream, str(source or path), MAX_PIXELS)
    except (HyperinrError, OSError) as error:
        raise HyperinrError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def decode_picture(data: bytes, max_pixels: int = MAX_PIXELS) -> Picture:
    """Read the bytes of an image file. One that declares more than `max_pixels` is not decoded."""
    try:
        return _read(io.BytesIO(data), "The image", max_pixels)
    except HyperinrError as error:
        raise HyperinrError(f"Cannot read the image: {error}") from error


def as_picture(image: Any) -> Picture:
    """Take a path, a PIL image, a (height, width[, channels]) array or a Picture."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        return read_picture(Path(image))
    if isinstance(image, Image.Image):
        return pillow.decode(image).picture()
    return from_samples(np.asarray(image))


def _read(file: BinaryIO, label: str, max_pixels: int) -> Picture:
    name, read = reader_for(file.read(HEAD_BYTES))
    file.seek(0)
    try:
        decoded = read(file, max_pixels)
    except (HyperinrError, MemoryError, ImportError):
        raise
    except Exception as error:  # each library has many types of its own for a file that it cannot decode
        if _LACKS_A_FEATURE.search(str(error)):
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise unsupported(f"a kind of {name} ({cause})") from error
        raise HyperinrError(DAMAGED) from error
    for note in decoded.notes:
        logger.info("%s %s.", label, note)
    return decoded.picture()
