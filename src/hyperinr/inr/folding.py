"""A grid field at a whole scale, as one convolution and a pixel shuffle.

Every gap between cells then holds the same pixel positions, so the shared layers and the blending are
constants. The render is linear in the cells' last layers, and so in whatever those are a linear map of.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.inr.blending import AxisPlan, cell_points
from hyperinr.inr.mlp import Mlp


def fold(mlp: Mlp, hidden: Sequence[Tensor], head: Tensor, plan: AxisPlan) -> Tensor:
    """The kernel from the 2x2 cells around a gap to its pixels: (slots**2 * channels, features, 2, 2).

    `head` maps a cell's features to its last layer: (channels, units + 1, features). `plan` is regular.
    """
    coords, shares = cell_points(plan, plan)
    units = mlp.last_units(hidden, coords[0, 0]) * shares[0, 0]
    # A kernel's first tap is the cell before the gap, to which that is the second gap.
    taps = units.unflatten(1, (2, 2, -1)).flip(1, 2)
    with torch.autocast(head.device.type, enabled=False):
        return torch.einsum("cuf,uabp->pcfab", head, taps).flatten(0, 1)


def paint_gaps(features: Tensor, kernel: Tensor, slots: int) -> Tensor:
    """(batch, features, rows, columns) to (batch, channels, (rows + 1) * slots, (columns + 1) * slots)."""
    return shuffle_pixels(functional.conv2d(features, kernel.to(features), padding=1), slots)


def shuffle_pixels(values: Tensor, side: int) -> Tensor:
    """A pixel shuffle of (batch, side * side * channels, rows, columns), which copies whole runs."""
    batch, _, rows, columns = values.shape
    runs = values.permute(0, 2, 3, 1).reshape(batch, rows, columns, side, -1).transpose(2, 3)
    return runs.reshape(batch, rows * side, columns * side, -1).permute(0, 3, 1, 2)
