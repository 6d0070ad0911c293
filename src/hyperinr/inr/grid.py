"""A grid of small networks, whose values are blended as in LIIF's local ensemble."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from hyperinr.inr.blending import AxisPlan, cell_points, cells_around, plan_axis
from hyperinr.inr.field import POINTS_AT_ONCE, Field, Size
from hyperinr.inr.folding import fold, paint_gaps
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.tiling import TILE
from hyperinr.inr.weights import is_shared


@dataclass(frozen=True, eq=False, repr=False)
class GridField(Field):
    cell: int
    """Side of a cell in native pixels."""

    def values_at(self, coords: Tensor) -> Tensor:
        """Visits only the tiles of cells that hold a point."""
        positions = (coords + 1) / 2 * coords.new_tensor(self.size[::-1]) / self.cell
        side = max(TILE // self.cell, 1)
        _, rows, columns = self.weights.grid
        corners = (positions.detach() // side).long() * side
        keys, order = (corners[:, 1] * (columns + 1) + corners[:, 0]).sort()
        parts = []
        for points in order.split(keys.unique_consecutive(return_counts=True)[1].tolist()):
            left, top = (corners[points[0]] - 1).clamp(min=0).tolist()
            layers = self.weights.window(
                slice(top, min(top + side + 2, rows)), slice(left, min(left + side + 2, columns))
            )
            inside = positions[points] - positions.new_tensor([left, top])
            parts += [_blend_points(self.mlp, layers, part) for part in inside.split(POINTS_AT_ONCE)]
        return torch.cat(parts, dim=-1)[..., order.argsort()]

    def cells_under(self, size: Size, rows: range, columns: range) -> tuple[slice, slice]:
        down, across = self._plans(size, rows, columns)
        return down.cells, across.cells

    def paint(self, layers: list[Tensor], size: Size, rows: range, columns: range) -> Tensor:
        return _blend_grid(self.mlp_at(size), layers, *self._plans(size, rows, columns))

    def tile_side(self, size: Size) -> int:
        # An enlarged tile holds fewer cells, and the decoder's margin around them is wasted work.
        scale = min(new // old for new, old in zip(self.sampled_size(size), self.size, strict=True))
        return TILE * min(scale + 1, 4) // 2

    @property
    def cost(self) -> int:
        return math.prod(self.size)

    def _render_tile(self, size: Size, rows: range, columns: range) -> Tensor:
        down, across = self._plans(size, rows, columns)
        is_whole = down.is_regular and across.is_regular and down.slots == across.slots
        if not (is_whole and (factors := self.weights.factors(down.cells, across.cells))):
            return super()._render_tile(size, rows, columns)
        features, head = factors
        kernel = fold(self.mlp_at(size), self.weights.layers[:-1], head, down)
        pixels = paint_gaps(features, kernel, down.slots)[:, :, down.pixels, across.pixels]
        # As `_planned_pixels`, along whole rows: torch is slow to broadcast over a few channels.
        values = pixels.permute(0, 2, 3, 1).flatten(2).float() / across.coverage.repeat_interleave(
            self.channels
        )
        return values.div_(down.coverage[:, None]).unflatten(2, (-1, self.channels)).permute(0, 3, 1, 2)

    def _plans(self, size: Size, rows: range, columns: range) -> tuple[AxisPlan, AxisPlan]:
        down = plan_axis(rows, size[0], self.size[0], self.cell, self.device)
        return down, plan_axis(columns, size[1], self.size[1], self.cell, self.device)


def _blend_grid(mlp: Mlp, layers: list[Tensor], rows: AxisPlan, columns: AxisPlan) -> Tensor:
    """(batch, channels, height, width) from the layers of the planned cells."""
    values = mlp(layers, *cell_points(rows, columns))  # (batch, rows, columns, channels, points)

    # Each cell's four quarters fall into the four gaps that meet at its centre.
    first, *others = (
        functional.pad(quarter, (0, 0, 0, 0, right, 1 - right, low, 1 - low))
        for quarter, (low, right) in zip(
            values.unflatten(-1, (4, -1)).unbind(-2), ((0, 0), (0, 1), (1, 0), (1, 1)), strict=True
        )
    )
    gaps = sum(others, first).unflatten(-1, (rows.slots, -1))
    return _planned_pixels(gaps.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3), rows, columns)


def _planned_pixels(places: Tensor, rows: AxisPlan, columns: AxisPlan) -> Tensor:
    return places[:, :, rows.pixels][..., columns.pixels] / (rows.coverage[:, None] * columns.coverage)


def _blend_points(mlp: Mlp, layers: list[Tensor], positions: Tensor) -> Tensor:
    """(batch, channels, points) at positions (points, 2): x, y in cells from the layers' first corner."""
    row, column, coords, shares = cells_around(positions, layers[-1].shape[1:3])
    around = [layer if is_shared(layer) else layer[:, row, column] for layer in layers]
    return mlp(around, coords.float()[..., None], shares.float()[..., None, None]).sum(dim=1)[..., 0].mT
