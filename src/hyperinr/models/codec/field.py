"""The field that a codec gives."""

from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from hyperinr.inr.field import Size
from hyperinr.inr.grid import GridField
from hyperinr.inr.weights import GeneratedWeights
from hyperinr.models.codec.decoder import CodecDecoder
from hyperinr.models.codec.streams import TILE_PATCHES, Code
from hyperinr.models.codec.transform import PATCH


@dataclass(frozen=True, eq=False)
class CodedWeights(GeneratedWeights):
    decoder: CodecDecoder
    codes: list[Code] | None = None
    """For each image, if its latent was range coded."""
    bits: Tensor | None = None
    """(batch,): in training, what that would take."""

    def select(self, images: slice) -> Self:
        bits = None if self.bits is None else self.bits[images]
        return replace(super().select(images), codes=self.codes and self.codes[images], bits=bits)


@dataclass(frozen=True, eq=False, repr=False)
class CodedField(GridField):
    def tile_side(self, size: Size) -> int:
        is_direct = isinstance(self.weights, CodedWeights) and self.sampled_size(size) == self.size
        return TILE_PATCHES * PATCH if is_direct else super().tile_side(size)

    def _render_tile(self, size: Size, rows: range, columns: range) -> Tensor:
        if size == self.size and isinstance(self.weights, CodedWeights):  # each pixel is a cell's centre
            return self.weights.decoder.colours(self.weights.latent, rows, columns) + 0.5
        return super()._render_tile(size, rows, columns)
