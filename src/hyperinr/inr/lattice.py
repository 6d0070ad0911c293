"""Fourier features whose frequencies are all the pairs of a few across and a few down.

On a grid of points, a layer over such features splits into one small matrix product for each axis. Its cost
for a point then grows with the square root of the number of features, so thousands of them are cheap.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

# For phases a across and b down. Rows: sin(a + b), sin(a - b), cos(a + b), cos(a - b).
# Columns: cos b cos a, cos b sin a, sin b cos a, sin b sin a. The inverse is half the transpose.
ANGLE_SUMS = ((0, 1, 1, 0), (0, 1, -1, 0), (1, 0, 0, -1), (1, 0, 0, 1))


@dataclass(frozen=True, eq=False)
class Lattice:
    down: Tensor
    across: Tensor
    """Both in radians for one unit of the coordinate."""

    @classmethod
    def of(cls, matrix: Tensor, across: int) -> Self:
        pairs = matrix.view(2, -1, across, 2)[0]
        return cls(pairs[:, 0, 1], pairs[0, :, 0])

    @property
    def matrix(self) -> Tensor:
        """(features / 2, 2), as a Fourier backbone takes it."""
        return torch.cartesian_prod(torch.cat([self.down, -self.down]), self.across).flip(1)

    def separated(self, weights: Tensor) -> Tensor:
        """Weights (..., features) as those of products of the axes' waves: (..., 2 * down, 2 * across)."""
        sums = weights.unflatten(-1, (4, len(self.down), len(self.across)))
        products = torch.einsum("sp,...syx->...pyx", weights.new_tensor(ANGLE_SUMS), sums)
        return products.unflatten(-3, (2, 2)).transpose(-3, -2).flatten(-2).flatten(-3, -2)

    def joined(self, separated: Tensor) -> Tensor:
        """The inverse of `separated`."""
        products = separated.unflatten(-1, (2, -1)).unflatten(-3, (2, -1)).transpose(-3, -2).flatten(-4, -3)
        return torch.einsum("sp,...pyx->...syx", separated.new_tensor(ANGLE_SUMS) / 2, products).flatten(-3)

    def inputs(self, y: Tensor, x: Tensor) -> "LatticeInputs":
        return LatticeInputs(self, _waves(y, self.down), _waves(x, self.across))


@dataclass(frozen=True, eq=False)
class LatticeInputs:
    """A lattice's features on a grid of points, as `mlp.Inputs` holds any others."""

    lattice: Lattice
    down: Tensor
    across: Tensor

    def through(self, layer: Tensor) -> Tensor:
        return self.through_separated(self.lattice.separated(layer[..., :-1]), layer[..., -1:])

    def through_separated(self, weights: Tensor, bias: Tensor, omega: float = 1.0) -> Tensor:
        return ((self.down * omega) @ weights @ self.across.T).flatten(-2) + bias * omega

    def gradient(self, errors: Tensor) -> Tensor:
        separated = self.down.T @ errors.unflatten(2, (len(self.down), -1)) @ self.across
        return torch.cat([2 * self.lattice.joined(separated), errors.sum(2, keepdim=True)], dim=2)


def _waves(positions: Tensor, frequencies: Tensor) -> Tensor:
    phases = positions[:, None] * frequencies
    return torch.cat([phases.cos(), phases.sin()], dim=1)
