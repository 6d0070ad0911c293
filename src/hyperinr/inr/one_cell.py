"""The classic INR: one network covers the whole image."""

import math

import torch
from torch import Tensor

from hyperinr.inr.field import POINTS_AT_ONCE, Field, Size
from hyperinr.inr.tiling import TILE


class OneCellField(Field):
    def values_at(self, coords: Tensor) -> Tensor:
        layers = self.layers()
        at_once = POINTS_AT_ONCE * 256 // max(layers[0].shape[-1], 256)  # a fit has thousands of features
        return torch.cat(
            [self.mlp(layers, part.float().T)[:, 0, 0] for part in coords.split(at_once)], dim=-1
        )

    def cells_under(self, size: Size, rows: range, columns: range) -> tuple[slice, slice]:
        return slice(0, 1), slice(0, 1)

    def paint(self, layers: list[Tensor], size: Size, rows: range, columns: range) -> Tensor:
        coords = pixel_centres(size, rows, columns, self.device).T
        return self.mlp_at(size)(layers, coords, columns=len(columns))[:, 0, 0].unflatten(-1, (len(rows), -1))

    def tile_side(self, size: Size) -> int:
        return TILE

    @property
    def cost(self) -> int:
        # One cell has its own hidden units at every pixel, where the cells of a grid share theirs.
        return math.prod(self.size) * (1 + self.weights.layers[-1].shape[-1] // 16)


def pixel_centres(size: tuple[int, int], rows: range, columns: range, device: torch.device) -> Tensor:
    """(rows * columns, 2) as x, y in [-1, 1], for these pixels of an image of `size`."""
    y, x = (
        (2 * torch.arange(run.start, run.stop, device=device) + 1 - length) / length
        for run, length in zip((rows, columns), size, strict=True)
    )
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1).flatten(0, 1)
