"""An image as a file holds it, and its way to and from the floats that networks see."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from hyperinr.errors import HyperinrError

if TYPE_CHECKING:  # torch is imported where it is used, so that reading files does not pay for it
    from torch import Tensor

BAND_PIXELS = 1 << 18  # converted at a time, so that a large image is not copied whole as floats

Resolution = tuple[float, float]
"""Pixels per inch, across and down."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright grey or RGB image of 8 or 16 bits."""

    pixels: np.ndarray
    """(height, width, 1 or 3), uint8 or uint16, not multiplied by alpha."""
    alpha: np.ndarray | None = None
    """(height, width), of the same type as the pixels."""
    profile: bytes | None = None
    """The ICC colour profile."""
    resolution: Resolution | None = None
    """Pixels per inch, across and down."""
    captured: datetime | None = None
    """When the picture was taken."""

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
        """Whether no visible pixel has a hue, in one channel or in three equal ones."""
        if self.alpha is None and self.pixels.size:  # one pixel is enough to tell most colour images
            red, *others = self.pixels[self.size[0] // 2, self.size[1] // 2].tolist()
            if others != [red] * len(others):
                return False
        rows = max(1, BAND_PIXELS // max(1, self.size[1]))
        for top in range(0, self.size[0], rows):  # so that a colour photo is told by its first rows
            band = self.pixels[top : top + rows]
            visible = True if self.alpha is None else self.alpha[top : top + rows] > 0
            if any(np.any(band[..., 0] != band[..., i], where=visible) for i in range(1, self.channels)):
                return False
        return True

    @property
    def appearance(self) -> Appearance:
        dpi = self.resolution
        return Appearance(
            self.channels,
            self.depth,
            self.alpha,
            self.profile,
            grey_as_rgb=self.channels > 1 and self.is_grey,
            inches=(self.size[0] / dpi[1], self.size[1] / dpi[0]) if dpi else None,
            captured=self.captured,
        )

    def colour(self, channels: int) -> Tensor:
        """(channels, height, width) floats in [0, 1]. Nothing of the colour hidden under alpha is left."""
        import torch

        from hyperinr.io.images.transparency import fill_hidden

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
    grey_as_rgb: bool = False
    """Whether the three channels were equal. A network would give them a hue."""
    inches: tuple[float, float] | None = None
    """The printed (height, width), which stays the same at any number of pixels."""
    captured: datetime | None = None

    def picture(
        self,
        colour: Tensor,
        size: tuple[int, int] | None = None,
        crop: tuple[int, int, int, int] | None = None,
    ) -> Picture:
        """Clamp and round (channels, h, w) floats: the window `crop` (x, y, w, h) of a render at `size`."""
        from hyperinr.io.images.transparency import resample_alpha

        height, width = colour.shape[1:]
        pixels = np.empty((height, width, self.channels), f"uint{self.depth}")
        rows = max(1, BAND_PIXELS // width)
        for top in range(0, height, rows):
            band = colour[:, top : top + rows].detach().float()
            if self.channels < len(band) or self.grey_as_rgb:
                band = band.mean(0, keepdim=True)
            band = band.clamp(0, 1).mul_(2**self.depth - 1).round_()
            pixels[top : top + rows] = band.permute(1, 2, 0).cpu().numpy()
        size = size or (height, width)
        alpha = (
            None if self.alpha is None else resample_alpha(self.alpha, size, crop or (0, 0, width, height))
        )
        resolution = (size[1] / self.inches[1], size[0] / self.inches[0]) if self.inches else None
        return Picture(pixels, alpha, self.profile, resolution, self.captured)
