"""PSNR and SSIM: per image, in float32, on (batch, channels, height, width) pixels clamped to [0, 1]."""

import math

import torch
from torch import Tensor

from hyperinr.errors import UsageError
from hyperinr.metrics.scores import MAX_PSNR

SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
SSIM_BAND = 64  # rows at a time, so that a large photo needs little memory


def clamped(images: Tensor) -> Tensor:
    return images.float().clamp(0, 1)


def psnr_from_mse(mse: Tensor) -> Tensor:
    return (-10 * mse.float().log10()).clamp(max=MAX_PSNR)


def psnr(result: Tensor, reference: Tensor) -> Tensor:
    """(batch,) decibels at a peak of 1."""
    check_same_shape(result, reference)
    return psnr_from_mse((clamped(result) - clamped(reference)).square().flatten(1).mean(1))


def ssim(result: Tensor, reference: Tensor) -> Tensor:
    """(batch,) structural similarity, averaged over channels; NaN where the window does not fit."""
    check_same_shape(result, reference)
    if min(result.shape[-2:]) < SSIM_WINDOW:
        return torch.full((len(result),), math.nan, device=result.device)
    tops = range(result.shape[-2] - SSIM_WINDOW + 1)[::SSIM_BAND]
    bands = [slice(top, top + SSIM_BAND + SSIM_WINDOW - 1) for top in tops]
    rows = [_ssim_map(clamped(result[:, :, band]), clamped(reference[:, :, band])).mean(3) for band in bands]
    return torch.cat(rows, dim=2).flatten(1).mean(1)


def scored_part(images: Tensor, *, luma: bool = False, border: int = 0) -> Tensor:
    """What Set5-style scores compare: BT.601 studio-range luma, less `border` pixels on each side.

    Grey counts as equal red, green and blue, so a picture scores the same however it was saved.
    """
    height, width = images.shape[-2:]
    if not 0 <= 2 * border < min(height, width):
        raise UsageError(f"Cannot drop a border of {border} pixels from a {width}x{height} image.")
    images = clamped(images[..., border : height - border, border : width - border])
    if not luma:
        return images
    red, green, blue = images.expand(-1, 3, -1, -1).split(1, dim=1)
    return (16 + 65.481 * red + 128.553 * green + 24.966 * blue) / 255


def check_same_shape(result: Tensor, reference: Tensor) -> None:
    if result.shape != reference.shape:  # broadcasting would give a plausible, wrong figure
        raise UsageError(f"Cannot compare shapes {tuple(result.shape)} and {tuple(reference.shape)}.")


def _ssim_map(x: Tensor, y: Tensor) -> Tensor:
    # In terms of the sum and the difference, the small quantities never come from cancelling large ones.
    total, gap = x + y - 1, x - y
    mean_total, mean_gap = _local_mean(total), _local_mean(gap)
    spread_total = _local_mean(total.square()) - mean_total.square()
    spread_gap = _local_mean(gap.square()) - mean_gap.square()
    luminance = 1 - 2 * mean_gap.square() / ((mean_total + 1).square() + mean_gap.square() + 2 * 0.01**2)
    structure = 1 - 2 * spread_gap / (spread_total + spread_gap + 2 * 0.03**2)
    return luminance * structure


def _local_mean(planes: Tensor) -> Tensor:
    """Gaussian-weighted means of all whole windows. Not a convolution, which a GPU may run in TF32."""
    bell = [math.exp(-((tap - SSIM_WINDOW // 2) ** 2) / (2 * SSIM_SIGMA**2)) for tap in range(SSIM_WINDOW)]
    for axis in (-2, -1):
        shifts = planes.unfold(axis, SSIM_WINDOW, 1).unbind(-1)
        planes = planes.new_zeros(shifts[0].shape)
        for weight, shifted in zip(bell, shifts, strict=True):
            planes.add_(shifted, alpha=weight / sum(bell))
    return planes
