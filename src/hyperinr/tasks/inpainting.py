"""Filling in hidden pixels: the field is a bounded residual over a smooth interpolation of the others."""

import pydantic
import torch
from torch import Tensor

from hyperinr.errors import UsageError
from hyperinr.inr.field import Field
from hyperinr.inr.tiling import cover
from hyperinr.io.images.levels import Levels
from hyperinr.io.images.masks import filled
from hyperinr.registry import register
from hyperinr.tasks.task import Task


@register("inpainting")
class Inpainting(Task):
    """The hypernetwork sees only some pixels, and the field gives them all."""

    is_residual = True
    has_holes = True

    hidden: float = pydantic.Field(0.5, gt=0, lt=1)
    """Share of the pixels that are hidden, at random."""
    hole: int = pydantic.Field(1, ge=1, le=256)
    """Side in pixels of the squares that are hidden together."""

    @property
    def title(self) -> str:
        return f"inpainting with {self.masks}"

    @property
    def masks(self) -> str:
        return f"{100 * self.hidden:g}% hidden" + f", in {self.hole} px squares" * (self.hole > 1)

    def draw_mask(self, images: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """(batch, 1, height, width), True where a pixel is known. Some always are, and some are not."""
        count, _, height, width = images.shape
        rows, columns = cover((height, width), self.hole)
        if rows * columns < 2:
            raise UsageError(f"A hole of {self.hole} px leaves nothing of a {width}x{height} image.")
        hidden = min(max(round(self.hidden * rows * columns), 1), rows * columns - 1)
        ranks = torch.rand(count, rows * columns, generator=generator).argsort(dim=1)
        squares = (ranks >= hidden).view(-1, 1, rows, columns)
        known = squares.repeat_interleave(self.hole, 2).repeat_interleave(self.hole, 3)
        return known[..., :height, :width].to(images.device)

    def pair(self, images: Tensor, scale: int, levels: Levels) -> tuple[Tensor, Tensor]:
        return images.where(self.draw_mask(images), torch.nan), images

    def finish(self, field: Field, inputs: Tensor) -> Field:
        return super().finish(field, filled(inputs))
