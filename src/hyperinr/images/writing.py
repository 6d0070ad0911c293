"""Pictures as files."""

import tempfile
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from hyperinr.errors import HyperinrError
from hyperinr.images.picture import Picture
from hyperinr.storage.atomic import whole_file


def write_picture(picture: Picture, path: Path | str) -> None:
    """Write the format that the extension names."""
    path = Path(path)
    samples = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    spec = oiio.ImageSpec(samples.shape[1], samples.shape[0], samples.shape[2], samples.dtype.name)
    spec.attribute("oiio:UnassociatedAlpha", 1)
    with whole_file(path, durable=False) as draft:
        file = oiio.ImageOutput.create(path.suffix[1:].lower())
        if not (
            file.open(str(draft), spec) and file.write_image(np.ascontiguousarray(samples)) and file.close()
        ):
            raise HyperinrError(f"Cannot write {path}: {file.geterror()}")


def encode_png(picture: Picture) -> bytes:
    """The bytes of a PNG file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "image.png"
        write_picture(picture, path)
        return path.read_bytes()
