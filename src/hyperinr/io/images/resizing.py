"""The one bicubic: a = -0.5 and antialiased, as in Pillow and MATLAB."""

from torch import Tensor
from torch.nn import functional


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Resample (batch, channels, height, width) floats to `size`. The result may overshoot [0, 1]."""
    if tuple(images.shape[-2:]) == tuple(size):
        return images
    if size[1] == 1 < size[0]:  # torch's CPU kernel gives wrong values for a single column, but not for a row
        return resize(images.mT, (1, size[0])).mT
    return functional.interpolate(images, size, mode="bicubic", antialias=True)


def quantize(images: Tensor, depth: int = 8) -> Tensor:
    """The values that a file of `depth` bits would hold, as floats in [0, 1]."""
    return images.clamp(0, 1).mul(2**depth - 1).round().div(2**depth - 1)


def shrink(images: Tensor, size: tuple[int, int], depth: int = 8) -> Tensor:
    """The low-resolution input of super-resolution."""
    return quantize(resize(images, size), depth)
