"""Scoring two pictures. PSNR and SSIM go in bands, so that memory does not grow with their size."""

import numpy as np
import torch
from torch import Tensor

from hyperinr.data.pairs import cropped
from hyperinr.errors import HyperinrError
from hyperinr.io.images.picture import BAND_PIXELS, Picture
from hyperinr.metrics.lpips import Lpips
from hyperinr.metrics.pixels import SSIM_WINDOW, psnr_from_mse, scored_part, ssim
from hyperinr.metrics.scores import mean_or_none

LPIPS_POINTS = 2**22  # of the first layer's features, which are held whole


def crop_to_multiple(result: Picture, reference: Picture, scale: int) -> tuple[Picture, Picture]:
    """Both without the last rows and columns that a multiple of `scale` leaves over.

    The result must have the reference's size or the cropped one: at any other it would be misaligned.
    """
    height, width = (side - side % scale for side in reference.size)
    if not height or not width or result.size not in (reference.size, (height, width)):
        raise HyperinrError(f"{_sizes(result, reference)}, or {width}x{height} when cropped.")
    return cropped(result, height, width), cropped(reference, height, width)


def score_pictures(
    result: Picture, reference: Picture, *, luma: bool, border: int, lpips: Lpips | None, device: torch.device
) -> dict[str, float | None]:
    """By metric. LPIPS sees colour, whatever `luma` says."""
    psnr, similarity = compare_pictures(result, reference, luma=luma, border=border, device=device)
    perceived = {f"lpips_{lpips.backbone}": _perceived(result, reference, lpips, border)} if lpips else {}
    return {"psnr": psnr, "ssim": similarity, **perceived}


def _perceived(result: Picture, reference: Picture, lpips: Lpips, border: int) -> float | None:
    """LPIPS of two pictures of one size, or None if they are too small for it."""
    height, width = result.size
    if height * width > (limit := LPIPS_POINTS * lpips.trunk.first_stride**2):
        raise HyperinrError(
            f"It is past the {limit / 1e6:.1f} megapixels that LPIPS takes with {lpips.trunk.title}."
        )
    window = np.s_[border : height - border, border : width - border]
    with torch.no_grad():
        return mean_or_none(lpips(*(_over_black(p, window, 3) for p in (result, reference))).tolist())


def compare_pictures(
    result: Picture,
    reference: Picture,
    *,
    luma: bool = False,
    border: int = 0,
    device: torch.device | str = "cpu",
    with_ssim: bool = True,
) -> tuple[float, float | None]:
    """PSNR, and SSIM if its window fits. Transparent pictures are compared as they look over black."""
    if result.size != reference.size:
        gaps = [true - made for made, true in zip(result.size, reference.size, strict=True)]
        hint = " If that was cropped to a multiple of the scale, give --modcrop SCALE."
        raise HyperinrError(
            f"{_sizes(result, reference)}.{hint if min(gaps) >= 0 and max(gaps) < 16 else ''}"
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
        if with_ssim and x.shape[2] > overlap:
            similarity += ssim(x, y).item() * (x.shape[2] - overlap)
    psnr = psnr_from_mse(torch.tensor(squared_error / height)).item()
    return psnr, similarity / (height - overlap) if with_ssim and min(height, width) > overlap else None


def _sizes(result: Picture, reference: Picture) -> str:
    return "It is {1}x{0}, and its reference is {3}x{2}".format(*result.size, *reference.size)


def _over_black(picture: Picture, window: tuple[slice, slice], channels: int) -> Tensor:
    colour = Picture(picture.pixels[window]).colour(channels)[None]
    return colour if picture.alpha is None else colour * Picture(picture.alpha[window][..., None]).colour(1)
