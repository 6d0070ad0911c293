"""A field that is added to the bicubic interpolation of an image."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from torch import Tensor

from hyperinr.inr.field import Field, Size
from hyperinr.inr.interpolation import bicubic_at, bicubic_window
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.tiling import shifted
from hyperinr.inr.weights import GeneratedWeights, HeldWeights


@dataclass(frozen=True, eq=False, repr=False)
class ResidualField(Field):
    """`bicubic(base) + bound * tanh(inner)`, or with no bound `bicubic(base) + inner`."""

    inner: Field
    base: Tensor
    """(batch, channels, *size)"""
    bound: float | None

    # Those of the inner field.
    mlp: Mlp = field(init=False)
    weights: HeldWeights | GeneratedWeights = field(init=False)
    size: Size = field(init=False)

    def __post_init__(self) -> None:
        for name in ("mlp", "weights", "size"):
            object.__setattr__(self, name, getattr(self.inner, name))

    @property
    def network(self) -> Field:
        return self.inner

    def with_layers(self, layers: list[Tensor], mlp: Mlp | None = None) -> Self:
        return replace(self, inner=self.inner.with_layers(layers, mlp))

    def squash(self, values: Tensor) -> Tensor:
        if self.bound is None:
            return values
        # This is tanh, whose own kernel is several times slower on AMD's CPUs.
        return (2 * values).sigmoid_().sub(0.5).mul_(2 * self.bound)

    def values_at(self, coords: Tensor) -> Tensor:
        pixels = (coords + 1) / 2 * coords.new_tensor(self.size[::-1])
        return bicubic_at(self.base, *pixels.T) + self.squash(self.inner.values_at(coords))

    def cells_under(self, size: Size, rows: range, columns: range) -> tuple[slice, slice]:
        return self.inner.cells_under(size, rows, columns)

    def paint(self, layers: list[Tensor], size: Size, rows: range, columns: range) -> Tensor:
        return self._with_base(self.inner.paint(layers, size, rows, columns), size, rows, columns)

    def tile_side(self, size: Size) -> int:
        return self.inner.tile_side(size)

    @property
    def cost(self) -> int:
        return self.inner.cost

    def _with_base(self, values: Tensor, size: Size, rows: range, columns: range) -> Tensor:
        base = bicubic_window(self._base_at, self.size, size, self.device, rows, columns)
        return base + self.squash(values)

    def _base_at(self, rows: range, columns: range) -> Tensor:
        return self.base[..., shifted(rows), shifted(columns)]

    def _select(self, images: slice) -> dict[str, Any]:
        return {"inner": self.inner[images], "base": self.base[images]}

    def _render_tile(self, size: Size, rows: range, columns: range) -> Tensor:
        if size == self.size and self.mlp.scales:  # an upscaler has nothing to add at scale 1
            return self._base_at(rows, columns).clone()
        return self._with_base(self.inner._render_tile(size, rows, columns), size, rows, columns)


def on_top_of(field: Field, images: Tensor) -> ResidualField:
    """The sum of a field and the bicubic interpolation of `images`, which have its size."""
    if isinstance(field, ResidualField):
        return replace(field, base=field.base + images)
    return ResidualField(field, images, bound=None)
