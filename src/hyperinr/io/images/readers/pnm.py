"""PBM, PGM, PPM and PFM: a line of text, then the samples. Pillow would cut 16-bit colour to 8 bits."""

import re
from typing import BinaryIO

import numpy as np

from hyperinr.errors import HyperinrError
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.readers.decoded import DAMAGED, SEVERAL_FRAMES, Decoded
from hyperinr.io.images.samples import to_full_range

_COMMENT = rb"#[^\r\n]*+"
_FIELD = rb"(?:\s|" + _COMMENT + rb")++([-+.\deE]++)"


def read(file: BinaryIO, max_pixels: int) -> Decoded:
    data = file.read()
    kind = chr(data[1])
    header = re.match(rb"P." + _FIELD * (2 if kind in "14" else 3) + rb"\s", data)
    if header is None:
        raise HyperinrError(DAMAGED)
    width, height = int(header[1]), int(header[2])
    check_size(height, width, max_pixels)
    shape, body = (height, width, 3 if kind in "36F" else 1), memoryview(data)[header.end() :]
    if kind in "123":
        return Decoded(_from_text(body, shape, None if kind == "1" else _peak(header[3])))
    if kind == "4":
        stored = _binary(body, "u1", (height, -(-width // 8), 1))
        samples = np.unpackbits(stored, axis=1, count=width) == 0
    elif kind in "Ff":  # the sign gives the byte order, and rows run upwards
        stored = _binary(body, "<f4" if float(header[3]) < 0 else ">f4", shape)
        samples = stored[::-1]
    else:
        peak = _peak(header[3])
        stored = _binary(body, "u1" if peak < 256 else ">u2", shape)
        samples = to_full_range(stored.copy(), peak)
    has_more = re.match(rb"\s*P[1-6Ff]\s", body[stored.nbytes :])
    return Decoded(samples, notes=[SEVERAL_FRAMES] if has_more else [])


def _peak(field: bytes) -> int:
    if not 0 < int(field) < 2**16:
        raise HyperinrError(DAMAGED)
    return int(field)


def _binary(body: memoryview, dtype: str, shape: tuple[int, int, int]) -> np.ndarray:
    return np.frombuffer(body, dtype, shape[0] * shape[1] * shape[2]).reshape(shape)


def _from_text(body: memoryview, shape: tuple[int, int, int], peak: int | None) -> np.ndarray:
    """Without a peak, the samples are bits: 1 is black, and they need no spaces between them."""
    words, count = re.sub(_COMMENT, b"", body).split(), shape[0] * shape[1] * shape[2]
    if peak is None:
        return np.frombuffer(b"".join(words), np.uint8, count).reshape(shape) == ord("0")
    return to_full_range(np.array(words[:count]).astype(np.uint16).reshape(shape), peak)
