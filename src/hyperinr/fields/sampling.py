"""Evaluating cells on a pixel grid or at scattered points, and blending them."""

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.fields.backbone import Backbone
from hyperinr.fields.blending import AxisPlan, reach
from hyperinr.fields.weights import is_shared


def pixel_centres(size: tuple[int, int], rows: range, columns: range, device: torch.device) -> Tensor:
    """(rows * columns, 2) as x, y in [-1, 1], for these pixels of an image of `size`."""
    y, x = (
        (2 * torch.arange(run.start, run.stop, device=device) + 1 - length) / length
        for run, length in zip((rows, columns), size, strict=True)
    )
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1).flatten(0, 1)


def blend_grid(backbone: Backbone, layers: list[Tensor], rows: AxisPlan, columns: AxisPlan) -> Tensor:
    """(batch, channels, height, width) from the layers of the planned cells."""

    def down(along: Tensor) -> Tensor:  # to (rows, columns, row's gap, column's gap, row slot, column slot)
        return along[:, None, :, None, :, None]

    def across(along: Tensor) -> Tensor:
        return along[None, :, None, :, None, :]

    coords = torch.stack(torch.broadcast_tensors(across(columns.coords), down(rows.coords)), dim=2)
    shares = (down(rows.shares) * across(columns.shares)).flatten(2).unsqueeze(2)
    values = backbone(layers, coords.flatten(3), shares)  # (batch, rows, columns, channels, points)

    # Each cell's four quarters fall into the four gaps that meet at its centre.
    first, *others = (
        functional.pad(quarter, (0, 0, 0, 0, right, 1 - right, low, 1 - low))
        for quarter, (low, right) in zip(
            values.unflatten(-1, (4, -1)).unbind(-2), ((0, 0), (0, 1), (1, 0), (1, 1)), strict=True
        )
    )
    gaps = sum(others, first).unflatten(-1, (rows.coords.shape[-1], -1))
    places = gaps.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
    return places[:, :, rows.pixels][..., columns.pixels] / (rows.coverage[:, None] * columns.coverage)


def blend_points(backbone: Backbone, layers: list[Tensor], positions: Tensor) -> Tensor:
    """(batch, channels, points) at positions (points, 2): x, y in cells from the layers' first corner."""
    gap = (positions.detach() + 0.5).floor()
    coords, shares = reach((positions + 0.5 - gap).float())  # (2 cells, points, 2 axes)
    cell = torch.stack([gap, gap - 1]).long()
    last = cell.new_tensor(layers[-1].shape[2:0:-1]) - 1
    shares = shares * ((cell >= 0) & (cell <= last))
    shares = shares / shares.sum(dim=0)
    cell = cell.clamp(torch.zeros_like(last), last)

    def corners(both: Tensor) -> tuple[Tensor, Tensor]:  # x and y, each (4 corners, points)
        return both[[0, 1, 0, 1], :, 0], both[[0, 0, 1, 1], :, 1]

    column, row = corners(cell)
    around = [layer if is_shared(layer) else layer[:, row, column] for layer in layers]
    gain = torch.mul(*corners(shares))[..., None, None]
    return backbone(around, torch.stack(corners(coords), dim=-1)[..., None], gain).sum(dim=1)[..., 0].mT
