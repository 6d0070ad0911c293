"""The codec's linear path: lapped cosines on 8x8 patches, and a wavelet over the patches' means."""

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.inr.cuda_graphs import constant
from hyperinr.models.cosines import cosines, lapping

PATCH = 8
STRETCH = 1.5  # of the lapping, which makes the synthesis smoother than the analysis
WAVELET_LEVELS = 5
CDF_97 = -1.586134342, -0.05298011854, 0.8829110762, 0.4435068522  # its lifting steps
CDF_97_GAIN = 1.149604398

Pair = tuple[Tensor, Tensor]
"""A matrix and its inverse."""


def to_coefficients(pixels: Tensor) -> Tensor:
    """(batch, channels, height, width) in whole patches to (batch, channels * 64, rows, columns)."""
    colours, down, across = (pair[0] for pair in _axes(pixels))
    with torch.autocast(pixels.device.type, enabled=False):
        grid = down @ ((colours @ pixels.contiguous().flatten(2)).view(pixels.shape) @ across.T)
    patches = grid.unflatten(3, (-1, PATCH)).unflatten(2, (-1, PATCH))
    return patches.permute(0, 2, 4, 1, 3, 5).flatten(3).permute(0, 3, 1, 2)


def to_pixels(coefficients: Tensor) -> Tensor:
    grid = functional.pixel_shuffle(coefficients, PATCH).contiguous()
    colours, down, across = (pair[1] for pair in _axes(grid))
    with torch.autocast(grid.device.type, enabled=False):
        return (colours @ (down @ (grid @ across.T)).flatten(2)).view(grid.shape)


def means_of(coefficients: Tensor) -> Tensor:
    return coefficients[:, :: PATCH**2]


def with_means(coefficients: Tensor, means: Tensor) -> Tensor:
    result = coefficients.clone()
    result[:, :: PATCH**2] = means
    return result


def wavelet(coefficients: Tensor, *, inverse: bool = False) -> Tensor:
    """Transform the means in place: each patch then holds one of the wavelet's coefficients."""
    means = means_of(coefficients).clone(memory_format=torch.contiguous_format)
    strides = [2**level for level in range(WAVELET_LEVELS)]
    with torch.autocast(means.device.type, enabled=False):
        for stride in reversed(strides) if inverse else strides:
            coarse = means[..., ::stride, ::stride]
            down, across = (_wavelet(side, means.device)[inverse] for side in coarse.shape[2:])
            coarse.copy_(down @ coarse @ across.T)
    return with_means(coefficients, means)


def wavelet_levels(length: int) -> Tensor:
    """For each place along an axis, the number of levels at which it lies among the coarse ones."""
    return sum(torch.arange(length) % 2 ** (1 + level) == 0 for level in range(WAVELET_LEVELS))  # type: ignore[return-value]


def _axes(images: Tensor) -> list[Pair]:
    channels, *sides = images.shape[1:]
    return [_colours(channels, images.device), *(_lapped(side, images.device) for side in sides)]


@constant
def _colours(channels: int, device: torch.device) -> Pair:
    """Brightness, and two colour differences."""
    matrix = cosines(channels).to(device, torch.float32)
    return matrix, matrix.T


@constant
def _lapped(length: int, device: torch.device) -> Pair:
    """Along one axis. Each coefficient draws a wave of norm 1, so one step size suits them all."""
    lap, waves, half = lapping(PATCH // 2, STRETCH), cosines(PATCH), PATCH // 2

    def across_borders(matrix: Tensor, patches: int) -> Tensor:
        edge = torch.eye(half, dtype=torch.float64)
        return torch.block_diag(edge, *[matrix] * (patches - 1), edge)

    norms = (across_borders(lap.inverse(), 3)[:, PATCH:-PATCH] @ waves.T).norm(dim=0)[:, None]
    analysis, transposed = (
        (matrix @ across_borders(mix, length // PATCH).view(-1, PATCH, length)).flatten(0, 1)
        for matrix, mix in ((waves * norms, lap), (waves / norms, lap.inverse().T))
    )
    return analysis.to(device, torch.float32), transposed.T.to(device, torch.float32)


@constant
def _wavelet(length: int, device: torch.device) -> Pair:
    """One level of CDF 9/7, mirrored at the ends. The even places get the coarse part."""
    matrix = torch.eye(length, dtype=torch.float64)
    if length > 1:
        for step, factor in enumerate(CDF_97):
            places = torch.arange(1 - step % 2, length, 2)
            before, after = (places - 1).abs(), length - 1 - (length - 2 - places).abs()
            matrix[places] += factor * (matrix[before] + matrix[after])
        matrix[::2] *= CDF_97_GAIN
        matrix[1::2] /= CDF_97_GAIN
    return matrix.to(device, torch.float32), matrix.inverse().to(device, torch.float32)
