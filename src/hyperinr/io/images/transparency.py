"""Networks see colour only: hide what lies under transparent pixels, and resample alpha apart."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional


def fill_hidden(colour: Tensor, alpha: np.ndarray) -> None:
    """Overwrite the fully transparent pixels of (channels, H, W) with the visible colour around them."""
    if alpha.all():
        return
    weight = torch.from_numpy(alpha.astype(np.float32))[None, None]
    for plane in colour:  # one at a time, to keep the copies small
        plane.copy_(push_pull(plane[None, None], weight)[0, 0])


def push_pull(plane: Tensor, weight: Tensor) -> Tensor:
    """Holes, which have no weight, take their value from an average at half the size, filled the same way."""
    size = plane.shape[-2:]
    if size == (1, 1):
        return plane.where(weight > 0, 0)
    half = (size[0] + 1) // 2, (size[1] + 1) // 2
    coarse_weight = functional.adaptive_avg_pool2d(weight, half)
    coarse = functional.adaptive_avg_pool2d(plane * weight, half) / coarse_weight.clamp_min(1e-30)
    smooth = functional.interpolate(push_pull(coarse, coarse_weight), size, mode="bilinear")
    return plane.where(weight > 0, smooth)


def resample_alpha(alpha: np.ndarray, size: tuple[int, int], crop: tuple[int, int, int, int]) -> np.ndarray:
    """The window `crop` (x, y, width, height) of `alpha` at `size`. Only that window is computed."""
    x, y, width, height = crop
    if alpha.shape == size:
        return alpha[y : y + height, x : x + width]
    rows, columns = alpha.shape
    box = (
        x * columns / size[1],
        y * rows / size[0],
        (x + width) * columns / size[1],
        (y + height) * rows / size[0],
    )
    window = np.array(
        Image.fromarray(alpha).convert("F").resize((width, height), Image.Resampling.BICUBIC, box)
    )
    return window.clip(0, np.iinfo(alpha.dtype).max, out=window).round(out=window).astype(alpha.dtype)
