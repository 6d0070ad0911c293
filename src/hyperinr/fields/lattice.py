"""Fourier features whose frequencies are all the pairs of a few across and a few down.

On a grid of points, a layer over such features splits into one small matrix product for each axis. Its cost
for a point then grows with the square root of the number of features, so thousands of them are cheap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from hyperinr.fields.backbone import Backbone

# For phases a across and b down. Rows: sin(a + b), sin(a - b), cos(a + b), cos(a - b).
# Columns: cos b cos a, cos b sin a, sin b cos a, sin b sin a. The inverse is half the transpose.
ANGLE_SUMS = ((0, 1, 1, 0), (0, 1, -1, 0), (1, 0, 0, -1), (1, 0, 0, 1))


@dataclass(frozen=True, eq=False)
class Lattice:
    down: Tensor
    across: Tensor
    """Both in radians for one unit of the coordinate."""

    @classmethod
    def of(cls, backbone: Backbone) -> Self:
        assert backbone.fourier is not None
        pairs = backbone.fourier.view(2, -1, backbone.lattice, 2)[0]
        return cls(pairs[:, 0, 1], pairs[0, :, 0])

    def backbone(self, kind: str) -> Backbone:
        pairs = torch.cartesian_prod(torch.cat([self.down, -self.down]), self.across).flip(1)
        return Backbone(kind, float(pairs.max()), pairs, lattice=len(self.across))

    def separated(self, weights: Tensor) -> Tensor:
        """Weights (..., features) as those of products of the axes' waves: (..., 2 * down, 2 * across)."""
        sums = weights.unflatten(-1, (4, len(self.down), len(self.across)))
        products = torch.einsum("sp,...syx->...pyx", weights.new_tensor(ANGLE_SUMS), sums)
        return products.unflatten(-3, (2, 2)).transpose(-3, -2).flatten(-2).flatten(-3, -2)

    def joined(self, separated: Tensor) -> Tensor:
        """The inverse of `separated`."""
        products = separated.unflatten(-1, (2, -1)).unflatten(-3, (2, -1)).transpose(-3, -2).flatten(-4, -3)
        return torch.einsum("sp,...pyx->...syx", separated.new_tensor(ANGLE_SUMS) / 2, products).flatten(-3)

    def colours(
        self,
        backbone: Backbone,
        separated: Tensor,
        bias: Tensor,
        later: Sequence[Tensor],
        y: Tensor,
        x: Tensor,
    ) -> Tensor:
        """(..., channels, points) on the grid of `y` and `x`, from the first layer's parts and the others."""
        omega = backbone.omega(0)
        with torch.autocast(y.device.type, enabled=False):
            sums = (waves(y, self.down) * (omega or 1)) @ separated @ waves(x, self.across).T
            sums = sums.flatten(-2) + bias * (omega or 1)
        return replace(backbone, fourier=None, lattice=0)(later, sums.sin() if omega else sums.relu())


def on_grid(backbone: Backbone, layers: Sequence[Tensor], coords: Tensor, columns: int) -> Tensor:
    """`backbone(layers, coords)`, for coords (2, points) that are a grid, row by row."""
    if not backbone.lattice:
        return backbone(layers, coords)
    lattice, (first, *later) = Lattice.of(backbone), layers
    y, x = coords[1, ::columns], coords[0, :columns]
    return lattice.colours(backbone, lattice.separated(first[..., :-1]), first[..., -1:], later, y, x)


def waves(positions: Tensor, frequencies: Tensor) -> Tensor:
    phases = positions[:, None] * frequencies
    return torch.cat([phases.cos(), phases.sin()], dim=1)
