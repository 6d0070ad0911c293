"""The weights of a field's cells: held, or generated from a latent when they are needed.

Layers are (outputs, inputs + 1) when shared, and (batch, rows, columns, outputs, inputs + 1) otherwise.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import torch
from torch import Tensor

from hyperinr.inr.tiling import TILE, assemble, cover, shifted

Factors = tuple[Tensor, Tensor]
"""Cells' features (batch, features, rows, columns), and the head that maps them to a last layer."""


class Decoder(Protocol):
    @property
    def cell(self) -> int: ...

    def window(self, latent: Tensor, rows: slice, columns: slice) -> Tensor:
        """The last layer's deltas for these cells: (batch, rows, columns, numbers)."""

    def factors(self, latent: Tensor, rows: slice, columns: slice, base: Tensor) -> Factors | None:
        """Those of `base` plus the deltas, if a few features are all that the deltas depend on."""


def with_ones(features: Tensor) -> Tensor:
    """One more feature, which carries a head's bias."""
    return torch.cat([features, torch.ones_like(features[:, :1])], dim=1)


def is_shared(layer: Tensor) -> bool:
    return layer.dim() == 2


@dataclass(frozen=True, eq=False)
class HeldWeights:
    layers: list[Tensor]

    @property
    def grid(self) -> tuple[int, int, int]:
        """Images, and rows and columns of cells."""
        batch, rows, columns = self.layers[-1].shape[:3]
        return batch, rows, columns

    @property
    def per_cell(self) -> int:
        return sum(layer[0, 0, 0].numel() for layer in self.layers if not is_shared(layer))

    def window(self, rows: slice, columns: slice) -> list[Tensor]:
        return [layer if is_shared(layer) else layer[:, rows, columns] for layer in self.layers]

    def factors(self, rows: slice, columns: slice) -> Factors | None:
        return None

    def select(self, images: slice) -> Self:
        return replace(self, layers=[layer if is_shared(layer) else layer[images] for layer in self.layers])


@dataclass(frozen=True, eq=False)
class GeneratedWeights:
    """Shared layers, the last of which takes a delta for each cell."""

    layers: list[Tensor]
    decoder: Decoder
    latent: Tensor
    """(batch, numbers, rows, columns)"""
    size: tuple[int, int]
    """Of the image, which the latent's last patches may overhang."""

    @property
    def grid(self) -> tuple[int, int, int]:
        return len(self.latent), *cover(self.size, self.decoder.cell)

    @property
    def per_cell(self) -> int:
        return self.layers[-1].numel()

    def window(self, rows: slice, columns: slice) -> list[Tensor]:
        *shared, base = self.layers

        def deltas(down: range, across: range) -> Tensor:
            return self.decoder.window(self.latent, shifted(down), shifted(across)).movedim(3, 1)

        side = TILE // self.decoder.cell + 8  # a render's tile is made in one piece
        delta = assemble(
            deltas, range(rows.start, rows.stop), range(columns.start, columns.stop), side
        ).movedim(1, 3)
        return [*shared, base + delta.unflatten(-1, base.shape)]

    def factors(self, rows: slice, columns: slice) -> Factors | None:
        return self.decoder.factors(self.latent, rows, columns, self.layers[-1])

    def select(self, images: slice) -> Self:
        return replace(self, latent=self.latent[images])
