"""Files, bytes, PIL images and arrays as Pictures."""

import logging
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from hyperinr.errors import HyperinrError
from hyperinr.images.limits import check_size
from hyperinr.images.picture import Picture

logger = logging.getLogger(__name__)

oiio.attribute("imageinput:strict", 1)  # else a truncated JPEG is padded with grey


def read_picture(path: Path | str) -> Picture:
    """Read an image file, upright and at its full depth."""
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    file = oiio.ImageInput.open(str(path), config)
    if file is None:
        raise HyperinrError(f"Cannot read {path}: {oiio.geterror()}")
    spec = file.spec()
    check_size(spec.height, spec.width)
    samples = file.read_image(spec.format)
    if samples is None:
        raise HyperinrError(f"Cannot read {path}: {file.geterror()}")
    return _from_array(samples)


def decode_picture(data: bytes) -> Picture:
    """Read the bytes of an image file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "image.png"
        path.write_bytes(data)
        return read_picture(path)


def as_picture(image: Any) -> Picture:
    """Take a path, a PIL image, a (height, width[, channels]) array or a Picture."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        return read_picture(Path(image))
    return _from_array(np.asarray(image))


def _from_array(samples: np.ndarray) -> Picture:
    samples = np.atleast_3d(samples)
    if samples.shape[2] in (2, 4):
        return Picture(samples[..., :-1], samples[..., -1])
    return Picture(samples)
