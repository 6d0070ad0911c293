"""PNG, by libpng, which keeps 16-bit colour where Pillow does not."""

import struct
import zlib
from typing import BinaryIO

import imagecodecs

from hyperinr.errors import HyperinrError
from hyperinr.io.images import colour_spaces, exif
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.picture import Resolution
from hyperinr.io.images.readers.decoded import DAMAGED, SEVERAL_FRAMES, Decoded, unsupported

INCHES_PER_METRE = 1 / 0.0254
_MAX_UNPACKED = 1 << 26  # of a profile or a text
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_RAW_EXIF = (b"Raw profile type exif", b"Raw profile type APP1")  # ImageMagick's and GIMP's place for it
_XMP = b"XML:com.adobe.xmp"


def read(file: BinaryIO, max_pixels: int) -> Decoded:
    data = file.read()
    chunks = _chunks(data)
    if b"CgBI" in chunks:
        raise unsupported("Apple's own variant of PNG for apps")
    width, height = struct.unpack_from(">II", chunks[b"IHDR"])
    check_size(height, width, max_pixels)
    samples = imagecodecs.png_decode(data)
    is_grey = samples.ndim == 2 or samples.shape[2] < 3
    tags = exif.parse(_exif(chunks))
    return Decoded(
        samples,
        _profile(chunks, 1 if is_grey else 3),
        exif.orientation(tags),
        _resolution(chunks.get(b"pHYs", b"")) or exif.resolution(tags),
        exif.captured(tags, chunks.get(_XMP)),
        [SEVERAL_FRAMES] if b"acTL" in chunks else [],
    )


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """The first chunk of each type but the pixels', and the texts that hold metadata, by keyword."""
    chunks: dict[bytes, bytes] = {}
    start = 8
    while b"IEND" not in chunks:
        length, kind = struct.unpack_from(">I4s", data, start)
        body, start = slice(start + 8, start + 8 + length), start + 12 + length
        if start > len(data):
            raise HyperinrError(DAMAGED)
        if kind in _TEXTS:
            keyword, _, text = data[body].partition(b"\0")
            if keyword in (_XMP, *_RAW_EXIF) and keyword not in chunks:
                chunks[keyword] = _text(kind, text)
        elif kind not in (b"IDAT", b"fdAT"):
            chunks.setdefault(kind, data[body])
    return chunks


def _text(kind: bytes, body: bytes) -> bytes:
    if kind == b"iTXt":  # a flag for compression, its method, a language and a translated keyword
        text = body[2:].split(b"\0", 2)[-1]
        return _unpacked(text) if body[:1] == b"\1" else text
    return _unpacked(body[1:]) if kind == b"zTXt" else body


def _unpacked(data: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, _MAX_UNPACKED)
    except zlib.error:  # viewers show the pixels regardless
        return b""


def _exif(chunks: dict[bytes, bytes]) -> bytes | None:
    for keyword in _RAW_EXIF:
        if keyword in chunks and b"eXIf" not in chunks:
            try:  # a name, a length, then hexadecimal digits
                return bytes.fromhex(b"".join(chunks[keyword].split()[2:]).decode())
            except ValueError:
                return None
    return chunks.get(b"eXIf")


def _profile(chunks: dict[bytes, bytes], channels: int) -> bytes | None:
    """PNG has four ways to define colours. The first of them in this order holds."""
    embedded = _unpacked(chunks.get(b"iCCP", b"").partition(b"\0")[2][1:])
    codes = chunks.get(b"cICP", b"")
    if len(codes) == 4 and codes != colour_spaces.codes_in(embedded):
        profile = colour_spaces.from_codes(codes[0], codes[1], channels, full_range=bool(codes[3]))
        if profile or codes == colour_spaces.SRGB_CODES:
            return profile
    if embedded or b"sRGB" in chunks:
        return embedded or None
    gamma, points = chunks.get(b"gAMA", b""), chunks.get(b"cHRM", b"")
    return colour_spaces.from_gamma(
        int.from_bytes(gamma) / 1e5 if len(gamma) == 4 else None,
        [value / 1e5 for value in struct.unpack(">8I", points)] if len(points) == 32 else None,
        channels,
    )


def _resolution(chunk: bytes) -> Resolution | None:
    if chunk[8:] != b"\1":  # no unit
        return None
    across, down = (_per_inch(count) for count in struct.unpack_from(">II", chunk))
    return exif.checked_resolution(across, down)


def _per_inch(per_metre: int) -> float:
    """PNG counts whole pixels per metre, so it stores 300 dpi as 299.9994."""
    whole = round(per_metre / INCHES_PER_METRE)
    return whole if abs(whole * INCHES_PER_METRE - per_metre) < 1 else per_metre / INCHES_PER_METRE
