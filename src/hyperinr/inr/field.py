"""A batch of images as continuous functions of position: what every kind of field can do."""

import math
import operator
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.inr.interpolation import bicubic_window
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.tiling import assemble, in_batches, shifted, tiles
from hyperinr.inr.weights import GeneratedWeights, HeldWeights, is_shared
from hyperinr.io.images.levels import restore
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.picture import Appearance, Picture

Size = tuple[int, int]
Crop = tuple[int, int, int, int]
POINTS_AT_ONCE = 65_536


@dataclass(frozen=True, eq=False, repr=False)
class Field(ABC):
    """An implicit neural representation (INR) of each image of a batch: a backbone, and weights for it."""

    mlp: Mlp
    weights: HeldWeights | GeneratedWeights
    size: Size
    """Native height and width in pixels."""
    _: KW_ONLY
    appearance: Appearance | None = None
    """What the image file had beside its colours."""
    levels: Tensor | None = None
    """(batch, 2): a low and a span. With them, the image is `low + span * value`."""

    def __len__(self) -> int:
        return self.weights.grid[0]

    def __getitem__(self, index: int | slice) -> Self:
        if not isinstance(index, slice):
            first = range(len(self))[index]
            index = slice(first, first + 1)
        return replace(
            self, levels=None if self.levels is None else self.levels[index], **self._select(index)
        )

    def __repr__(self) -> str:
        kind = self.mlp.title
        return (
            f"{type(self).__name__}({kind}, images={len(self)}, size={self.size}, channels={self.channels})"
        )

    @property
    def network(self) -> "Field":
        """The part that the weights draw, without any image that it is added to."""
        return self

    def with_layers(self, layers: list[Tensor], mlp: Mlp | None = None) -> Self:
        """The same kind of field, with other weights."""
        return replace(self, weights=HeldWeights(layers), mlp=mlp or self.mlp)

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
        tile = tile or self.tile_side(size)
        values = in_batches(
            lambda part: self[part]._render(size, rows, columns, tile), len(self), self.cost, self.device
        )
        return restore(values, self.levels)

    @torch.no_grad()
    def picture(self, size: Size | None = None, crop: Crop | None = None) -> Picture:
        """The field's one image, with the depth, alpha and colour profile of the file that it came from."""
        self._require_one_image("picture")
        appearance = self.appearance or Appearance(self.channels)
        size = self.size if size is None else as_size(size)
        rows, columns = _window(size, crop)
        pixels = np.empty((len(rows), len(columns), appearance.channels), f"uint{appearance.depth}")
        alpha = None if appearance.alpha is None else np.empty_like(pixels[..., 0])
        side = self._result_tile(size, self.tile_side(size))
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
        return restore(self.values_at(coords.double().clamp(-1, 1)).mT, self.levels)

    def to_module(self) -> nn.Module:
        """A trainable copy of one image's field, from coords (points, 2) to colours (points, channels)."""
        from hyperinr.inr.module import FieldModule  # which imports every kind of field

        self._require_one_image("to_module")
        with torch.inference_mode(False), torch.no_grad():
            return FieldModule(self)

    def save(self, path: str | PathLike[str]) -> None:
        from hyperinr.io.inr_files import write_field  # the format holds parts of models, which import fields

        write_field(self, Path(path))

    @staticmethod
    def load(path: str | PathLike[str], device: str | torch.device = "cpu", *, model: Any = None) -> "Field":
        """`model` is the loaded codec that wrote a compressed file, whose field lies on its device."""
        from hyperinr.io.inr_files import read_field

        return read_field(Path(path), torch.device(device), model)

    def describe(self) -> dict[str, Any]:
        """What the field is, and how many numbers it takes."""
        from hyperinr.io.inr_files import describe_field

        return describe_field(self)

    @abstractmethod
    def values_at(self, coords: Tensor) -> Tensor:
        """(batch, channels, points) at float64 coords (points, 2), before `levels`."""

    @abstractmethod
    def cells_under(self, size: Size, rows: range, columns: range) -> tuple[slice, slice]:
        """The rows and columns of cells that reach these pixels of a render at `size`."""

    @abstractmethod
    def paint(self, layers: list[Tensor], size: Size, rows: range, columns: range) -> Tensor:
        """These pixels of a render at `size`, before `levels`, given the layers of the `cells_under` them."""

    @abstractmethod
    def tile_side(self, size: Size) -> int:
        """The pixels each way that a render at `size` paints at once."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """The work of rendering one image, in pixels of a grid field."""

    def mlp_at(self, size: Size) -> Mlp:
        """The network as a render at `size` uses it."""
        return self.mlp.at_scale(math.sqrt(math.prod(size) / math.prod(self.size)))

    def sampled_size(self, size: Size) -> Size:
        """Where the network is evaluated for a render at `size`, which is then filtered from that."""
        if self.mlp.scales is None or (size[0] <= self.size[0] and size[1] <= self.size[1]):
            # Point samples further apart than the native pixels would alias.
            return max(size[0], self.size[0]), max(size[1], self.size[1])
        # At the next whole scale, all cells share their units: faster than a fraction, and as good or better.
        lowest = self.mlp.scales[0]
        height, width = (old * max(-(-new // old), lowest) for old, new in zip(self.size, size, strict=True))
        return height, width

    def _require_one_image(self, method: str) -> None:
        if len(self) != 1:
            raise UsageError(f"This field holds {len(self)} images; pick one, as in field[0].{method}().")

    def _select(self, images: slice) -> dict[str, Any]:
        return {"weights": self.weights.select(images)}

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
        return self.paint(self.weights.window(*self.cells_under(size, rows, columns)), size, rows, columns)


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
