"""Low-resolution inputs as people really have them: shrunk with other kernels, noisy and compressed."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor

KERNELS = (
    Image.Resampling.BICUBIC,
    Image.Resampling.BOX,
    Image.Resampling.BILINEAR,
    Image.Resampling.LANCZOS,
)
MOST_NOISE = 4.0  # deviation, in 8-bit levels
JPEG_QUALITIES = (60, 96)


def spoiled_input(target: Tensor, size: tuple[int, int], random: np.random.Generator) -> Tensor:
    """(channels, height, width) shrunk to `size`, perhaps with noise, and more often than not as a JPEG."""
    levels = (255 * target).round().byte().permute(1, 2, 0).squeeze(2).numpy()
    small = np.asarray(Image.fromarray(levels).resize(size[::-1], KERNELS[random.integers(len(KERNELS))]))
    if random.random() < 0.3:
        noisy = random.normal(small, random.uniform(0, MOST_NOISE))
        small = noisy.round().clip(0, 255).astype(np.uint8)
    if random.random() < 0.7:
        file = io.BytesIO()
        Image.fromarray(small).save(file, "JPEG", quality=int(random.integers(*JPEG_QUALITIES)))
        small = np.asarray(Image.open(file))
    return torch.from_numpy(small / 255).float().view(*size, -1).permute(2, 0, 1)
