"""PSNR and SSIM of two pictures, in bands, so that memory does not grow with their size."""

import numpy as np
import torch
from torch import Tensor

from hyperinr.errors import HyperinrError
from hyperinr.evaluation.metrics import SSIM_WINDOW, psnr_from_mse, scored_part, ssim
from hyperinr.images.picture import BAND_PIXELS, Picture


def compare_pictures(
    result: Picture,
    reference: Picture,
    *,
    luma: bool = False,
    border: int = 0,
    device: torch.device | str = "cpu",
) -> tuple[float, float | None]:
    """PSNR, and SSIM if its window fits. Transparent pictures are compared as they look over black."""
    if result.size != reference.size:
        raise HyperinrError(
            "It is {1}x{0}, and its reference is {3}x{2}.".format(*result.size, *reference.size)
        )
    height, width = (side - 2 * border for side in result.size)
    if min(height, width) < 1:
        raise HyperinrError(f"A border of {border} pixels leaves nothing to compare.")
    channels = max(result.channels, reference.channels)
    rows, overlap = max(4 * SSIM_WINDOW, BAND_PIXELS // width), SSIM_WINDOW - 1
    squared_error = similarity = 0.0
    for top in range(0, height, rows):
        window = np.s_[border + top : border + min(top + rows + overlap, height), border : border + width]
        x, y = (
            scored_part(_over_black(p, window, channels).to(device), luma=luma) for p in (result, reference)
        )
        squared_error += (x - y)[:, :, :rows].square().mean((0, 1, 3)).sum().item()
        if x.shape[2] > overlap:
            similarity += ssim(x, y).item() * (x.shape[2] - overlap)
    psnr = psnr_from_mse(torch.tensor(squared_error / height)).item()
    return psnr, similarity / (height - overlap) if min(height, width) > overlap else None


def _over_black(picture: Picture, window: tuple[slice, slice], channels: int) -> Tensor:
    colour = Picture(picture.pixels[window]).colour(channels)[None]
    return colour if picture.alpha is None else colour * Picture(picture.alpha[window][..., None]).colour(1)
