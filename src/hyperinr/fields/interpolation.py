"""The bicubic of `images.resizing` at chosen positions: the base under a residual field."""

import torch
from torch import Tensor


def _taps(positions: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Indices and weights, both (points, 4), for positions in pixels from the image's edge."""
    index = (positions.detach() - 0.5).floor().long()[:, None] + torch.arange(-1, 3, device=positions.device)
    distance = (positions[:, None] - 0.5 - index).abs().float()
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    weights = torch.where(distance < 1, near, far) * ((index >= 0) & (index < length))
    return index.clamp(0, length - 1), weights / weights.sum(dim=1, keepdim=True)


def bicubic_at(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Sample (batch, channels, height, width) at positions in pixels: (batch, channels, points)."""
    (rows, row_weights), (columns, column_weights) = _taps(y, images.shape[2]), _taps(x, images.shape[3])
    around = images[:, :, rows[:, :, None], columns[:, None, :]]
    return (around * row_weights[:, :, None] * column_weights[:, None, :]).sum(dim=(-2, -1))


def bicubic_window(images: Tensor, size: tuple[int, int], rows: range, columns: range) -> Tensor:
    """These rows and columns of the images enlarged to `size`, without making the rest."""
    read_rows, down = _matrix(rows, size[0], images.shape[2])
    read_columns, across = _matrix(columns, size[1], images.shape[3])
    with torch.autocast(images.device.type, enabled=False):
        return down.to(images) @ (images[:, :, read_rows, read_columns] @ across.T.to(images))


def _matrix(run: range, output: int, native: int) -> tuple[slice, Tensor]:
    centres = (torch.arange(run.start, run.stop, dtype=torch.float64) + 0.5) * native / output
    index, weights = _taps(centres, native)
    read = slice(int(index.min()), int(index.max()) + 1)
    return read, torch.zeros(len(run), read.stop - read.start).scatter_add(1, index - read.start, weights)
