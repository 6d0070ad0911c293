"""Low-resolution inputs as people really have them: shrunk with other kernels, noisy and compressed."""

import io
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from hyperinr.io.images.levels import FULL_RANGE, Levels
from hyperinr.io.images.resizing import quantize, shrink

KERNELS = ("bicubic", "box", "bilinear", "lanczos")
MOST_NOISE = 4.0  # deviation, in 8-bit levels
JPEG_QUALITIES = (60, 96)


@dataclass(frozen=True)
class Degradation:
    """Shrinking, then noise, then compression."""

    kernel: str = "bicubic"
    noise: float = 0.0
    """Deviation, in 255ths of the images' range."""
    jpeg: int | None = None
    """Quality, with Pillow's usual chroma subsampling."""

    def __call__(
        self, images: Tensor, size: tuple[int, int], random: np.random.Generator, levels: Levels = FULL_RANGE
    ) -> Tensor:
        """(batch, channels, height, width) floats as a file of `size` and these `levels` would hold them."""
        is_bicubic, depth = self.kernel == "bicubic", levels.depth
        small = shrink(images, size, depth) if is_bicubic else resample(images, size, self.kernel, depth)
        if self.noise:
            noise = torch.from_numpy(random.normal(0, levels.span * self.noise / 255, small.shape))
            small = levels.quantize(small + noise.to(small))
        if self.jpeg:
            decoded = [_through_jpeg(image, self.jpeg) for image in levels.stretch(small).clamp(0, 1)]
            small = levels.restore(torch.stack(decoded))
        return small


DEGRADATIONS = {
    "clean": Degradation(),
    "jpeg75": Degradation(jpeg=75),
    "jpeg90": Degradation(jpeg=90),
    "noise3": Degradation(noise=3),
    **{kernel: Degradation(kernel) for kernel in KERNELS[1:]},
}


def random_degradation(random: np.random.Generator) -> Degradation:
    """The flaws of real files: any kernel, perhaps with noise, and more often than not as a JPEG."""
    return Degradation(
        KERNELS[random.integers(len(KERNELS))],
        noise=random.uniform(0, MOST_NOISE) if random.random() < 0.3 else 0,
        jpeg=int(random.integers(*JPEG_QUALITIES)) if random.random() < 0.6 else None,
    )


def resample(images: Tensor, size: tuple[int, int], kernel: str, depth: int = 8) -> Tensor:
    """Shrink or enlarge with one of Pillow's kernels, rounding to `depth` bits only at the end."""
    planes = [
        np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling[kernel.upper()]))
        for plane in images.flatten(0, 1).cpu().numpy()
    ]
    return quantize(torch.from_numpy(np.stack(planes)).view(*images.shape[:2], *size).to(images), depth)


def _through_jpeg(image: Tensor, quality: int) -> Tensor:
    file = io.BytesIO()
    levels = (255 * image).round().byte().permute(1, 2, 0).squeeze(2).cpu().numpy()
    Image.fromarray(levels).save(file, "JPEG", quality=quality)
    return torch.from_numpy(np.atleast_3d(np.asarray(Image.open(file))) / 255).permute(2, 0, 1).to(image)
