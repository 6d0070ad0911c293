"""An image as a file holds it, and its way to and from the floats that networks see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hyperinr.errors import HyperinrError

if TYPE_CHECKING:  # torch is imported where it is used, so that reading files does not pay for it
    from torch import Tensor

BAND_PIXELS = 1 << 18  # converted at a time, so that a large image is not copied whole as floats


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright grey or RGB image of 8 or 16 bits."""

    pixels: np.ndarray
    """(height, width, 1 or 3), uint8 or uint16, not multiplied by alpha."""
    alpha: np.ndarray | None = None
    """(height, width), of the same type as the pixels."""
    profile: bytes | None = None
    """The ICC colour profile."""

    @property
    def size(self) -> tuple[int, int]:
        """(height, width)."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def channels(self) -> int:
        return self.pixels.shape[2]

    @property
    def depth(self) -> int:
        return 8 * self.pixels.itemsize

    @property
    def is_grey(self) -> bool:
        """Whether no pixel has a hue, in one channel or in three equal ones."""
        return all(np.array_equal(self.pixels[..., 0], self.pixels[..., i]) for i in range(1, self.channels))

    @property
    def appearance(self) -> Appearance:
        return Appearance(self.channels, self.depth, self.alpha, self.profile)

    def colour(self, channels: int) -> Tensor:
        """(channels, height, width) floats in [0, 1]. Nothing of the colour hidden under alpha is left."""
        import torch

        from hyperinr.images.transparency import fill_hidden

        if channels < self.channels and not self.is_grey:
            raise HyperinrError("The image is in colour, and the model takes grey images only.")
        values = torch.from_numpy(self.pixels[..., :channels].astype(np.float32, order="C"))
        values.div_(2**self.depth - 1)
        if self.alpha is not None:
            fill_hidden(values.permute(2, 0, 1), self.alpha)
        return values.expand(-1, -1, channels).contiguous().permute(2, 0, 1)


@dataclass(frozen=True, eq=False)
class Appearance:
    """What a field keeps beside its colour, to give back the kind of picture that it was made from."""

    channels: int
    depth: int = 8
    alpha: np.ndarray | None = None
    profile: bytes | None = None

    def picture(
        self,
        colour: Tensor,
        size: tuple[int, int] | None = None,
        crop: tuple[int, int, int, int] | None = None,
    ) -> Picture:
        """Clamp and round (channels, h, w) floats: the window `crop` (x, y, w, h) of a render at `size`."""
        from hyperinr.images.transparency import resample_alpha

        height, width = colour.shape[1:]
        pixels = np.empty((height, width, self.channels), f"uint{self.depth}")
        rows = max(1, BAND_PIXELS // width)
        for top in range(0, height, rows):
            band = colour[:, top : top + rows].detach().float()
            if self.channels < len(band):
                band = band.mean(0, keepdim=True)
            band = band.clamp(0, 1).mul_(2**self.depth - 1).round_()
            pixels[top : top + rows] = band.permute(1, 2, 0).cpu().numpy()
        if self.alpha is None:
            return Picture(pixels, None, self.profile)
        alpha = resample_alpha(self.alpha, size or (height, width), crop or (0, 0, width, height))
        return Picture(pixels, alpha, self.profile)
