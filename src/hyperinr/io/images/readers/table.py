"""Which reader takes a file, by its first bytes."""

import re
from collections.abc import Callable
from typing import BinaryIO

from hyperinr.errors import HyperinrError
from hyperinr.io.images.readers import heif, jpeg, pillow, png, pnm, tiff
from hyperinr.io.images.readers.decoded import Decoded, unsupported

Reader = Callable[[BinaryIO, int], Decoded]
"""Takes a file and the most pixels that it may declare."""

HEAD_BYTES = 256
READERS: dict[str, tuple[bytes, Reader]] = {
    "PNG": (rb"\x89PNG", png.read),
    "JPEG": (rb"\xff\xd8\xff(?!\xf7)", jpeg.read),
    "TIFF": (rb"II[*+]\0(?!.{4}CR\x02)|MM\0[*+]", tiff.read),
    "WebP": (rb"RIFF.{4}WEBP", pillow.read_webp),
    # The brands in these two are a list, with four bytes to each.
    "AVIF": (rb".{4}ftyp(.{4}){0,8}avi[fs]", heif.read_avif),
    "HEIC": (rb".{4}ftyp(.{4}){0,8}(he[iv][cxms]|m[is]f1)", heif.read_heic),
    "BMP": (rb"BM.{12}[\x0c-\x7c]\0\0\0", pillow.read_bmp),
    "GIF": (rb"GIF8[79]a", pillow.read_gif),
    "PNM": (rb"P[1-6Ff]\s", pnm.read),
}
NOT_READ = {
    "a camera raw file": rb"II\*\0.{4}CR\x02|II(RO|RS|U\0)|FUJIFILMCCD-RAW|.{4}ftypcrx ",
    "a JPEG XL image": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "a JPEG 2000 image": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "a JPEG-LS image": rb"\xff\xd8\xff\xf7",
    "an OpenEXR image": rb"v/1\x01",
    "a Photoshop document": rb"8BPS",
    "a PDF document": rb"%PDF",
    "a DICOM file": rb".{128}DICM",
    "a PAM image": rb"P7\s",
    "an SVG drawing": rb"(?!.*<html).*<svg",
    "a video": rb".{4}ftyp",
}


def reader_for(head: bytes) -> tuple[str, Reader]:
    """The format's name and its reader. Any other file is refused as what it is."""
    if not head:
        raise HyperinrError("The file is empty.")
    for name, (signature, read) in READERS.items():
        if re.match(signature, head, re.DOTALL):
            return name, read
    for kind, signature in NOT_READ.items():
        if re.match(signature, head, re.DOTALL):
            raise unsupported(kind)
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise HyperinrError("It is a web page or other markup, not an image.")
    *names, last = READERS
    raise HyperinrError(f"It is not a {', '.join(names)} or {last} image.")
