"""A batch of images as continuous functions of position."""

import math
import operator
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.fields import files
from hyperinr.fields.backbone import Backbone
from hyperinr.fields.blending import plan_axis
from hyperinr.fields.interpolation import bicubic_at, bicubic_window
from hyperinr.fields.lattice import on_grid
from hyperinr.fields.sampling import blend_grid, blend_points, pixel_centres
from hyperinr.fields.tiling import TILE, assemble, in_batches, shifted, tiles
from hyperinr.fields.weights import GeneratedWeights, HeldWeights, is_shared
from hyperinr.images.levels import restore
from hyperinr.images.limits import check_size
from hyperinr.images.picture import Appearance, Picture

Size = tuple[int, int]
Crop = tuple[int, int, int, int]
POINTS_AT_ONCE = 65_536


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """A grid of cells for each image; every cell has its own weights for one backbone."""

    backbone: Backbone
    weights: HeldWeights | GeneratedWeights
    size: Size
    """Native height and width in pixels."""
    cell: int | None = None
    """Side of a cell in native pixels, or None when one cell covers the image."""
    base: Tensor | None = None
    """(batch, channels, *size). With it, the image is `bicubic(base) + bound * tanh(network)`."""
    bound: float = 1.0
    appearance: Appearance | None = None
    """What the image file had beside its colours."""
    levels: Tensor | None = None
    """(batch, 2): a low and a span. With them, the image is `low + span * all of the above`."""

    def __len__(self) -> int:
        return self.weights.grid[0]

    def __getitem__(self, index: int | slice) -> "Field":
        if not isinstance(index, slice):
            first = range(len(self))[index]
            index = slice(first, first + 1)
        base, levels = (None if each is None else each[index] for each in (self.base, self.levels))
        return replace(self, weights=self.weights.select(index), base=base, levels=levels)

    def __repr__(self) -> str:
        return f"Field({self.backbone.kind}, images={len(self)}, size={self.size}, channels={self.channels})"

    @property
    def channels(self) -> int:
        return self.weights.layers[-1].shape[-2]

    @property
    def device(self) -> torch.device:
        return self.weights.layers[-1].device

    @property
    def weight_count(self) -> int:
        """How many weights differ from image to image, for one image."""
        _, rows, columns = self.weights.grid
        return rows * columns * self.weights.per_cell

    def layers(self) -> list[Tensor]:
        """All weights of all cells at once; see `fields.weights` for their shapes."""
        _, rows, columns = self.weights.grid
        return self.weights.window(slice(0, rows), slice(0, columns))

    def own_weights(self) -> list[Tensor]:
        """(batch, rows, columns, numbers) for each layer that differs from image to image."""
        return [layer.flatten(3) for layer in self.layers() if not is_shared(layer)]

    def render(
        self, size: Size | None = None, crop: Crop | None = None, *, tile: int | None = None
    ) -> Tensor:
        """(batch, channels, height, width) at `size`, not clamped. `crop` is x, y, width, height in it."""
        size = self.size if size is None else as_size(size)
        rows, columns = _window(size, crop)
        tile = tile or self._tile(size)
        # One cell has its own hidden units at every pixel, where many cells share theirs.
        pixels = math.prod(self.size) * (1 if self.cell else 1 + self.weights.layers[-1].shape[-1] // 16)
        values = in_batches(
            lambda part: self[part]._render(size, rows, columns, tile), len(self), pixels, self.device
        )
        return restore(values, self.levels)

    @torch.no_grad()
    def picture(self, size: Size | None = None, crop: Crop | None = None) -> Picture:
        """The field's one image, with the depth, alpha and colour profile of the file that it came from."""
        if len(self) != 1:
            raise UsageError(f"This field holds {len(self)} images; pick one, as in field[0].picture().")
        appearance = self.appearance or Appearance(self.channels)
        size = self.size if size is None else as_size(size)
        rows, columns = _window(size, crop)
        pixels = np.empty((len(rows), len(columns), appearance.channels), f"uint{appearance.depth}")
        alpha = None if appearance.alpha is None else np.empty_like(pixels[..., 0])
        side = self._result_tile(size, self._tile(size))
        for down, across in tiles(rows, columns, side):  # so that the result is never held whole as floats
            window = across.start, down.start, len(across), len(down)
            colours = self.render(size, window)[0]
            if not colours.sum().isfinite():
                raise HyperinrError("The field gives colours that are not finite.")
            part = appearance.picture(colours, size, window)
            place = shifted(down, rows.start), shifted(across, columns.start)
            pixels[place] = part.pixels
            if alpha is not None:
                alpha[place] = part.alpha
        return replace(part, pixels=pixels, alpha=alpha)

    def __call__(self, coords: Tensor) -> Tensor:
        """Colours (batch, points, channels) at coords (points, 2): x, y in [-1, 1]. Differentiable."""
        coords = torch.as_tensor(coords, device=self.device)
        if coords.dim() != 2 or coords.shape[1] != 2 or not len(coords) or not coords.isfinite().all():
            raise UsageError(f"Coordinates must be finite and (points, 2); got shape {tuple(coords.shape)}.")
        coords = coords.double().clamp(-1, 1)
        pixels = (coords + 1) / 2 * coords.new_tensor(self.size[::-1])
        if self.cell is None:
            layers = self.layers()
            at_once = POINTS_AT_ONCE * 256 // max(layers[0].shape[-1], 256)  # a fit has thousands of features
            parts = [self.backbone(layers, part.float().T)[:, 0, 0] for part in coords.split(at_once)]
            values = torch.cat(parts, dim=-1)
        else:
            values = self._cells_at(pixels / self.cell, max(TILE // self.cell, 1))
        if self.base is not None:
            values = bicubic_at(self.base, *pixels.T) + self.bound * values.tanh()
        return restore(values.mT, self.levels)

    def save(self, path: str | PathLike[str]) -> None:
        files.write_field(Path(path), vars(self))

    @classmethod
    def load(cls, path: str | PathLike[str], device: str | torch.device = "cpu") -> "Field":
        return cls(**files.read_field(Path(path), torch.device(device)))

    def describe(self) -> dict[str, Any]:
        """What the field is, and how many numbers it takes."""
        _, rows, columns = self.weights.grid
        return {
            "images": len(self),
            "width": self.size[1],
            "height": self.size[0],
            "channels": self.channels,
            "backbone": self.backbone.kind,
            "layout": "global" if self.cell is None else "local",
            "cells": rows * columns,
            "residual": self.base is not None,
            "weights_per_image": self.weight_count,
            **files.count_numbers(vars(self)),
        }

    def backbone_at(self, size: Size) -> Backbone:
        """The network as a render at `size` uses it."""
        return self.backbone.at_scale(math.sqrt(math.prod(size) / math.prod(self.size)))

    def cells_under(self, size: Size, rows: range, columns: range) -> tuple[slice, slice]:
        """The rows and columns of cells that reach these pixels of a render at `size`."""
        if self.cell is None:
            return slice(0, 1), slice(0, 1)
        down = plan_axis(rows, size[0], self.size[0], self.cell, self.device)
        return down.cells, plan_axis(columns, size[1], self.size[1], self.cell, self.device).cells

    def paint(self, layers: list[Tensor], size: Size, rows: range, columns: range) -> Tensor:
        """These pixels of a render at `size`, given the layers of the `cells_under` them; stretched."""
        if self.cell is None:
            coords = pixel_centres(size, rows, columns, self.device).T
            values = on_grid(self.backbone, layers, coords, len(columns))
            values = values[:, 0, 0].unflatten(-1, (len(rows), -1))
        else:
            down = plan_axis(rows, size[0], self.size[0], self.cell, self.device)
            across = plan_axis(columns, size[1], self.size[1], self.cell, self.device)
            values = blend_grid(self.backbone_at(size), layers, down, across)
        if (base := self.base) is None:
            return values
        enlarged = bicubic_window(
            lambda y, x: base[..., shifted(y), shifted(x)], self.size, size, self.device, rows, columns
        )
        return enlarged + self.bound * values.tanh()

    def sampled_size(self, size: Size) -> Size:
        """Where the network is evaluated for a render at `size`, which is then filtered from that."""
        if self.backbone.scales is None or (size[0] <= self.size[0] and size[1] <= self.size[1]):
            # Point samples further apart than the native pixels would alias.
            return max(size[0], self.size[0]), max(size[1], self.size[1])
        # At the next whole scale, all cells share their units: faster than a fraction, and as good or better.
        lowest = self.backbone.scales[0]
        height, width = (old * max(-(-new // old), lowest) for old, new in zip(self.size, size, strict=True))
        return height, width

    def _tile(self, size: Size) -> int:
        """An enlarged tile holds fewer cells, and the weight head's margin around them is wasted work."""
        scale = min(
            sampled // native for sampled, native in zip(self.sampled_size(size), self.size, strict=True)
        )
        return TILE if self.cell is None else TILE * min(scale + 1, 4) // 2

    def _result_tile(self, size: Size, tile: int) -> Size:
        """The part of the result that one sampled tile gives; the filter reads 6 pixels more."""
        if (sampled := self.sampled_size(size)) == size:
            return tile, tile
        down, across = (max(tile * size[axis] // sampled[axis] - 6, 4) for axis in (0, 1))
        return down, across

    def _render(self, size: Size, rows: range, columns: range, tile: int) -> Tensor:
        sampled = self.sampled_size(size)
        read = partial(assemble, partial(self._render_tile, sampled), side=tile)
        if sampled == size:
            return read(rows, columns)
        filtered = partial(bicubic_window, read, sampled, size, self.device)
        return assemble(filtered, rows, columns, self._result_tile(size, tile))

    def _render_tile(self, size: Size, rows: range, columns: range) -> Tensor:
        if size == self.size and self.base is not None and self.backbone.scales:  # nothing to add at scale 1
            return self.base[..., shifted(rows), shifted(columns)].clone()
        return self.paint(self.weights.window(*self.cells_under(size, rows, columns)), size, rows, columns)

    def _cells_at(self, positions: Tensor, side: int) -> Tensor:
        """Blend at positions in cells, visiting only the tiles of `side` cells that hold a point."""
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
            parts += [blend_points(self.backbone, layers, part) for part in inside.split(POINTS_AT_ONCE)]
        return torch.cat(parts, dim=-1)[..., order.argsort()]


def as_size(size: Any) -> Size:
    try:
        height, width = map(operator.index, size)
    except (TypeError, ValueError):
        raise UsageError(f"A size is two whole numbers, height and width, not {size!r}.") from None
    return height, width


def _window(size: Size, crop: Crop | None) -> tuple[range, range]:
    x, y, width, height = crop or (0, 0, size[1], size[0])
    if min(size) < 1:
        raise UsageError(f"A render needs at least one pixel each way, not {size[1]}x{size[0]}.")
    if min(x, y) < 0 or min(width, height) < 1 or x + width > size[1] or y + height > size[0]:
        raise UsageError(f"The crop {x},{y},{width},{height} is not inside the {size[1]}x{size[0]} render.")
    check_size(height, width)
    return range(y, y + height), range(x, x + width)
