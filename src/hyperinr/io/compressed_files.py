"""Compressed .inr files: one image's range-coded latent, and the name of its model. See docs/formats.md."""

import struct
import zlib
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, pairwise

import numpy as np

from hyperinr.errors import HyperinrError
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.picture import Appearance

MAGIC, VERSION = b"\x89INR", 1
HEAD = struct.Struct("<4sB6sHB")  # the two above, the model, the level and the kind of picture
CHECKSUM = struct.Struct("<I")
PAIR = struct.Struct("<2f")
OUTLIER = np.dtype([("place", "<u4"), ("value", "<f4")])
OPTIONAL_PARTS = 6
LARGEST_PROFILE = 2**26
IS_GREY, IS_DEEP, IS_GREY_AS_RGB = 1, 2, 4


@dataclass(frozen=True)
class Compressed:
    model: str
    level: int
    size: tuple[int, int]
    streams: list[bytes]
    appearance: Appearance
    levels: tuple[float, float] | None
    outliers: np.ndarray
    """Of OUTLIER: hot pixels, which pass by the network."""


def pack(image: Compressed) -> bytes:
    look, alpha = image.appearance, image.appearance.alpha
    kind = IS_GREY * (look.channels == 1) | IS_DEEP * (look.depth == 16) | IS_GREY_AS_RGB * look.grey_as_rgb
    if alpha is not None:
        alpha = np.diff(alpha, axis=0, prepend=np.zeros_like(alpha[:1])).astype(f"<u{look.depth // 8}")
    parts = [
        PAIR.pack(*np.divide(image.size, look.inches)) if look.inches else b"",  # a whole dpi stays whole
        look.captured.isoformat().encode() if look.captured else b"",
        zlib.compress(look.profile, 9) if look.profile else b"",
        b"" if alpha is None else zlib.compress(alpha.tobytes()),
        PAIR.pack(*image.levels) if image.levels else b"",
        _pack_outliers(image.outliers),
        *image.streams,
    ]
    head = HEAD.pack(MAGIC, VERSION, bytes.fromhex(image.model), image.level, kind)
    content = b"".join([head, *map(_varint, [*image.size, len(image.streams), *map(len, parts)]), *parts])
    return content + CHECKSUM.pack(zlib.crc32(content))


def unpack(file: bytes, name: str) -> Compressed:
    """Nothing is allocated by a number in the header until that is known to suit the file's length."""
    try:
        content = file[: -CHECKSUM.size]
        if CHECKSUM.unpack(file[-CHECKSUM.size :]) != (zlib.crc32(content),):
            raise ValueError("it is cut short, or its checksum does not match")
        if (version := HEAD.unpack_from(content)[1]) > VERSION:
            raise HyperinrError(
                f"{name} has compressed format {version}, and this hyperinr reads up to {VERSION}: "
                "upgrade hyperinr."
            )
        return _unpack(content)
    except (struct.error, zlib.error, IndexError, ValueError) as error:
        raise HyperinrError(f"{name} is damaged ({error}).") from error


def _unpack(content: bytes) -> Compressed:
    _, _, model, level, kind = HEAD.unpack_from(content)
    (height, width, count), place = _read_varints(content, HEAD.size, 3)
    try:
        check_size(height, width)
    except HyperinrError as error:
        raise ValueError(f"it declares {width}x{height} pixels") from error
    lengths, place = _read_varints(content, place, OPTIONAL_PARTS + count)
    if place + sum(lengths) != len(content) or kind > IS_DEEP | IS_GREY_AS_RGB:
        raise ValueError("its header does not match its content")
    resolution, captured, profile, alpha, levels, outliers, *streams = (
        content[start:end] for start, end in pairwise(accumulate(lengths, initial=place))
    )
    channels, depth = 1 if kind & IS_GREY else 3, 16 if kind & IS_DEEP else 8
    dpi = _pair(resolution, positive=slice(2))
    rows = np.frombuffer(_inflated(alpha, height * width * depth // 8), f"<u{depth // 8}")
    appearance = Appearance(
        channels,
        depth,
        rows.reshape(height, width).cumsum(axis=0, dtype=f"uint{depth}") if alpha else None,
        _inflated(profile, LARGEST_PROFILE) or None,
        grey_as_rgb=bool(kind & IS_GREY_AS_RGB),
        inches=dpi and (height / dpi[0], width / dpi[1]),
        captured=datetime.fromisoformat(captured.decode()) if captured else None,
    )
    hot = _unpack_outliers(outliers, channels * height * width)
    return Compressed(
        model.hex(), level, (height, width), streams, appearance, _pair(levels, slice(1, 2)), hot
    )


def _pack_outliers(outliers: np.ndarray) -> bytes:
    """A black border is thousands of them, whose gaps and values repeat."""
    gaps = outliers.copy()
    gaps["place"][1:] = np.diff(outliers["place"])
    return zlib.compress(gaps.tobytes()) if len(gaps) else b""


def _unpack_outliers(part: bytes, most: int) -> np.ndarray:
    outliers = np.frombuffer(_inflated(part, most * OUTLIER.itemsize), OUTLIER).copy()
    outliers["place"] = outliers["place"].cumsum(dtype=np.uint32)
    return outliers


def _pair(part: bytes, positive: slice) -> tuple[float, float] | None:
    pair = PAIR.unpack(part) if part else None
    if pair and not (np.isfinite(pair).all() and min(pair[positive]) > 0):
        raise ValueError("it holds a number that cannot be")
    return pair


def _inflated(part: bytes, limit: int) -> bytes:
    inflater = zlib.decompressobj()
    content = inflater.decompress(part, limit + 1)
    if part and not (inflater.eof and len(content) <= limit):
        raise ValueError("a part does not have its size")
    return content


def _varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that more follow."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varints(content: bytes, place: int, count: int) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        length = 1 + [byte < 128 for byte in content[place : place + 5]].index(True)
        numbers.append(sum((content[place + index] & 127) << 7 * index for index in range(length)))
        place += length
    return numbers, place
