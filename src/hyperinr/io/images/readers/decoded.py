"""What a reader gives back, and the words that all readers share."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from hyperinr.errors import HyperinrError
from hyperinr.io.images.picture import Picture, Resolution
from hyperinr.io.images.samples import from_samples, swaps_axes

DAMAGED = "The file is truncated or damaged."
SEVERAL_FRAMES = "has several frames or pages: using the first"


def unsupported(kind: str) -> HyperinrError:
    return HyperinrError(f"It is {kind}, which hyperinr does not read. Save it as PNG or plain TIFF.")


@dataclass
class Decoded:
    """An image as its file stores it, before it is turned upright."""

    samples: np.ndarray
    """(H, W), or (H, W, C) holding grey or RGB and then perhaps straight alpha."""
    profile: bytes | None = None
    orientation: int = 1
    resolution: Resolution | None = None
    captured: datetime | None = None
    notes: list[str] = field(default_factory=list)
    """What was left out. Each continues a sentence that starts with the file's name."""

    def picture(self) -> Picture:
        resolution = self.resolution
        if resolution and swaps_axes(self.orientation):
            resolution = resolution[1], resolution[0]
        picture = from_samples(self.samples, self.profile, self.orientation)
        return replace(picture, resolution=resolution, captured=self.captured)
