"""Raw arrays of samples as Pictures."""

import numpy as np

from hyperinr.errors import HyperinrError
from hyperinr.io.images import profiles
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.picture import Picture

# By EXIF orientation: whether to swap the axes, then the steps along rows and columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
FLOAT_SLACK = 0.5 / 255  # rounding leaves floats just outside [0, 1]; clipping so little changes nothing seen


def from_samples(samples: np.ndarray, profile: bytes | None = None, orientation: int = 1) -> Picture:
    """Take (H, W), or (H, W, C) holding grey or RGB and then perhaps alpha."""
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or not 1 <= samples.shape[2] <= 4:
        raise HyperinrError(f"An image has the shape (height, width, 1 to 4 channels), not {samples.shape}.")
    check_size(*samples.shape[:2])
    samples = upright(as_integers(samples), orientation)
    channels = 1 if samples.shape[2] < 3 else 3
    alpha = np.ascontiguousarray(samples[..., -1]) if samples.shape[2] > channels else None
    return Picture(np.ascontiguousarray(samples[..., :channels]), alpha, profiles.matching(profile, channels))


def upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation. One that is not defined, such as 0, changes nothing."""
    swap, down, across = _UPRIGHT.get(orientation, (False, 1, 1))
    return (samples.swapaxes(0, 1) if swap else samples)[::down, ::across]


def swaps_axes(orientation: int) -> bool:
    return orientation in _UPRIGHT and _UPRIGHT[orientation][0]


def to_full_range(samples: np.ndarray, peak: int) -> np.ndarray:
    """Whole numbers whose file declares `peak` as white, as 8 bits, or as 16 if they need more."""
    dtype = np.dtype(np.uint8 if peak < 256 else np.uint16)
    white = 256**dtype.itemsize - 1
    if peak == white:
        return samples.astype(dtype, copy=False)
    table = np.rint(np.arange(2**16).clip(max=peak) * (white / peak)).astype(dtype)
    return table[samples]


def as_integers(samples: np.ndarray) -> np.ndarray:
    """uint8 or uint16. Floats in [0, 1] become 16 bits; nothing is scaled by a guess at its range."""
    if samples.dtype.kind == "b":
        return samples.astype(np.uint8) * 255
    if samples.dtype.kind == "u" and samples.itemsize <= 2:
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)
    low, high = samples.min(), samples.max()
    if samples.dtype.kind == "f" and low >= -FLOAT_SLACK and high <= 1 + FLOAT_SLACK:
        scaled = np.multiply(samples, 65535, dtype=np.float32)
        return scaled.clip(0, 65535, out=scaled).round(out=scaled).astype(np.uint16)
    raise HyperinrError(
        f"The samples are {samples.dtype} from {low:g} to {high:g}: "
        "convert them to unsigned 8 or 16 bits, or to floats from 0 to 1."
    )


def divide_by_alpha(samples: np.ndarray) -> None:
    """Undo premultiplication, in place. Alpha is the last channel."""
    peak = np.iinfo(samples.dtype).max
    gain = np.float32(peak) / np.maximum(samples[..., -1], 1)
    for channel in range(samples.shape[2] - 1):
        samples[..., channel] = np.rint(samples[..., channel] * gain).clip(0, peak)
