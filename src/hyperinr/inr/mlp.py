"""The one forward pass: a backbone as a function of weights that it does not own.

A layer is one tensor, (..., outputs, inputs + 1), whose last column is the bias. Leading dimensions
broadcast, so a layer that all images and cells share is stored and evaluated once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.lattice import Lattice, LatticeInputs


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a layer reads: (..., inputs + 1, points), with a last row of ones."""

    units: Tensor

    @classmethod
    def of(cls, units: Tensor) -> Self:
        ones = units.new_ones(*units.shape[:-2], 1, units.shape[-1])
        return cls(torch.cat([units, ones], dim=-2))

    def through(self, layer: Tensor) -> Tensor:
        if layer.dim() == self.units.dim() == 3:
            return layer @ self.units
        # Unlike matmul, einsum makes one matrix product of what broadcasts instead of copying it.
        return torch.einsum("...oi,...ip->...op", layer, self.units)

    def gradient(self, errors: Tensor) -> Tensor:
        """The transpose of `through`."""
        return errors @ self.units.mT


@dataclass(frozen=True, eq=False)
class Mlp:
    """A backbone, with what all of a field's cells share beside weights."""

    backbone: Backbone
    matrix: Tensor | None = None
    """The backbone's `encoding_matrix`."""
    lattice: int = 0
    """If not 0, the matrix is a lattice (see `inr.lattice`) with this many frequencies across."""
    scales: tuple[int, int] | None = None
    """The lowest and highest enlargement that the network is trained for."""
    zoom: Tensor | None = None
    """(width, 1): what the first layer's sums gain at the lowest of several scales."""
    coarseness: float = 0.0
    """The size of the pixels to render, from 0 at the highest scale to 1 at the lowest."""

    def __call__(
        self, layers: Sequence[Tensor], coords: Tensor, gain: Tensor | None = None, columns: int | None = None
    ) -> Tensor:
        """Map coords (..., 2, points) to (..., channels, points), times `gain` (..., 1, points).

        `columns` says that the coords are a grid, row by row, on which a lattice is far quicker.
        """
        with torch.autocast(coords.device.type, enabled=False):  # bfloat16 cannot tell pixels apart
            first, *later = self.scaled(layers)
            return self.from_first_sums(self.inputs(coords, columns).through(first), later, gain)

    @property
    def title(self) -> str:
        name = self.backbone.name
        return "lattice network" + " with ReLU" * (name == "fourier") if self.lattice else name

    def omegas(self, count: int) -> list[float]:
        """For each of `count` layers. The last is linear, and has none."""
        return [*map(self.backbone.omega, range(count - 1)), 1.0]

    def scaled(self, layers: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(layers, self.omegas(len(layers)), strict=True)
        return [layer if omega == 1 else omega * layer for layer, omega in pairs]

    def inputs(self, coords: Tensor, columns: int | None = None) -> Inputs | LatticeInputs:
        if self.lattice and columns and self.matrix is not None:
            x, y = coords.reshape(2, -1)
            return Lattice.of(self.matrix, self.lattice).inputs(y[::columns], x[:columns])
        return Inputs.of(self.backbone.encode(coords, self.matrix))

    def from_first_sums(
        self,
        sums: Tensor,
        later: Sequence[Tensor],
        gain: Tensor | None = None,
        activate: Callable[[Tensor, int], Inputs] | None = None,
    ) -> Tensor:
        """The rest of the pass, with `later` layers that are `scaled`.

        `activate` stands in for the backbone's, which it must call: refinement notes the slopes that way.
        """
        if self.zoom is not None:
            sums = sums + self.coarseness * self.zoom
        for index, layer in enumerate(later):
            inputs = activate(sums, index) if activate else Inputs.of(self.backbone.activate(sums, index))
            if gain is not None and index == len(later) - 1:
                # The last layer is linear, so the gain goes on the units, which cells often share.
                inputs = Inputs(inputs.units * gain)
            sums = inputs.through(layer)
        return sums

    def last_units(self, hidden: Sequence[Tensor], coords: Tensor) -> Tensor:
        """(units + 1, points): what the last layer reads, after these shared hidden layers."""
        return self([*hidden, torch.eye(len(hidden[-1]) + 1, device=coords.device)], coords)

    def at_scale(self, scale: float) -> Self:
        """The network for a render at this enlargement. As it is, it gives its finest detail."""
        if self.scales is None or self.zoom is None:
            return self
        lowest, highest = self.scales
        return replace(self, coarseness=min(max((highest / scale - 1) / (highest / lowest - 1), 0), 1))
