"""What makes two files the same picture, whatever their formats, channels and depths."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hyperinr.io.images.picture import Picture


class Identity(NamedTuple):
    digest: int
    exports: tuple[int, ...] = ()
    """For a 16-bit picture, the digests that its 8-bit copies would have."""


def digest_pixels(pixels: np.ndarray) -> int:
    """64 bits that depend on an image's pixels alone, not on its file's name or format."""
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return int.from_bytes(digest.digest()[:8])


def identify(pixels: np.ndarray) -> Identity:
    """The digest is of the narrowest form that loses nothing: grey in one channel, and 8 bits if they do."""
    if Picture(pixels).is_grey:
        pixels = pixels[..., :1]
    if pixels.dtype == np.uint8:
        return Identity(digest_pixels(pixels))
    high, low = (pixels >> 8).astype(np.uint8), pixels.astype(np.uint8)
    if np.array_equal(high, low) or not low.any():  # widened by 257, or by 256
        return Identity(digest_pixels(high))
    # Programs narrow in three ways: dividing by 257 and rounding or cutting off, or dropping the low byte.
    cut, rest = np.divmod(pixels, 257)
    copies = ((cut + (rest > 128)).astype(np.uint8), cut.astype(np.uint8), high)
    # All that is dark enough narrows to black, which is a copy of none of it.
    exports = [identify(copy).digest for copy in copies if copy.min() < copy.max()]
    return Identity(digest_pixels(pixels), tuple(exports))


def shared_digests(identities: Sequence[Identity]) -> list[int]:
    """A digest for each, where a 16-bit picture and its 8-bit copies all take that of one copy.

    Narrowing every picture instead would make all dark ones equal.
    """
    present = {identity.digest for identity in identities}
    merged: dict[int, int] = {}

    def leader(digest: int) -> int:
        while digest in merged:
            digest = merged[digest]
        return digest

    for digest, exports in sorted({identity for identity in identities if identity.exports}):
        group = [leader(member) for member in (*exports, digest) if member in present]
        merged |= {member: group[0] for member in group if member != group[0]}
    return [leader(identity.digest) for identity in identities]
