"""The bicubic of `images.resizing`, for one window of the result or at scattered points."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.inr.cuda_graphs import constant


def _taps(positions: Tensor, length: int, stretch: float = 1.0) -> tuple[Tensor, Tensor]:
    """Indices and weights, both (points, taps), for positions in pixels from the image's edge."""
    radius = math.ceil(2 * stretch)
    around = torch.arange(1 - radius, 1 + radius, device=positions.device)
    index = (positions.detach() - 0.5).floor().long()[:, None] + around
    distance = ((positions[:, None] - 0.5 - index).abs() / stretch).float()
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    weights = torch.where(distance < 1, near, far) * ((distance < 2) & (index >= 0) & (index < length))
    return index.clamp(0, length - 1), weights / weights.sum(dim=1, keepdim=True)


def bicubic_at(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Sample (batch, channels, height, width) at positions in pixels: (batch, channels, points)."""
    (rows, row_weights), (columns, column_weights) = _taps(y, images.shape[2]), _taps(x, images.shape[3])
    around = images[:, :, rows[:, :, None], columns[:, None, :]]
    return (around * row_weights[:, :, None] * column_weights[:, None, :]).sum(dim=(-2, -1))


def bicubic_window(
    read: Callable[[range, range], Tensor],
    source: tuple[int, int],
    size: tuple[int, int],
    device: torch.device,
    rows: range,
    columns: range,
) -> Tensor:
    """These rows and columns of images resized from `source` to `size`; `read` gives the pixels it needs."""
    read_rows, *down = _plan(rows, size[0], source[0], device)
    read_columns, *across = _plan(columns, size[1], source[1], device)
    pixels = read(read_rows, read_columns).permute(3, 2, 0, 1)
    for index, weights in across, down:
        # A weighted sum of a few rows, in one pass. The result is channels-last.
        sums = functional.embedding_bag(
            index, pixels.flatten(1).contiguous(), mode="sum", per_sample_weights=weights.to(pixels.dtype)
        )
        pixels = sums.unflatten(1, pixels.shape[1:]).transpose(0, 1)
    return pixels.permute(2, 3, 1, 0)


@constant
def _plan(run: range, output: int, source: int, device: torch.device) -> tuple[range, Tensor, Tensor]:
    """The pixels to read, and the `_taps` among them."""
    centres = (torch.arange(run.start, run.stop, dtype=torch.float64) + 0.5) * source / output
    index, weights = _taps(centres, source, stretch=max(source / output, 1))
    read = range(int(index.min()), int(index.max()) + 1)
    return read, (index - read.start).to(device), weights.to(device)
