"""The coordinate network, as a function of weights that it does not own.

A layer is one tensor, (..., outputs, inputs + 1), whose last column is the bias. Leading dimensions
broadcast, so a layer that all images and cells share is stored and evaluated once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

KINDS = ("siren", "fourier", "relu", "ffsiren")
HIDDEN_OMEGA = 30.0


@dataclass(frozen=True, eq=False)
class Backbone:
    kind: str
    frequency: float
    """The omega of a SIREN's first layer."""
    fourier: Tensor | None = None
    """(features / 2, 2): the phases of the Fourier features are `fourier @ coords`."""
    lattice: int = 0
    """If not 0, `fourier` is a lattice (see `fields.lattice`) with this many frequencies across."""
    scales: tuple[int, int] | None = None
    """The lowest and highest enlargement that a residual field is trained for."""
    zoom: Tensor | None = None
    """(width, 1): what the first layer's sums gain at the lowest of several scales."""
    coarseness: float = 0.0
    """The size of the pixels to render, from 0 at the highest scale to 1 at the lowest."""

    def at_scale(self, scale: float) -> Self:
        """The network for a render at this enlargement. As it is, it gives its finest detail."""
        if self.scales is None or self.zoom is None:
            return self
        lowest, highest = self.scales
        return replace(self, coarseness=min(max((highest / scale - 1) / (highest / lowest - 1), 0), 1))

    def features(self, coords: Tensor) -> Tensor:
        """What the first layer reads of coords (..., 2, points)."""
        if self.fourier is None:
            return coords
        phases = self.fourier @ coords
        return torch.cat([phases.sin(), phases.cos()], dim=-2)

    def is_scaled_down(self, index: int) -> bool:
        """Whether layer `index` starts HIDDEN_OMEGA times smaller, as all do that follow a sine."""
        return self.kind == "ffsiren" or (self.kind == "siren" and index > 0)

    def omega(self, index: int) -> float | None:
        """The factor inside the sine of hidden layer `index`, or None for a ReLU."""
        if self.kind in ("fourier", "relu"):
            return None
        return HIDDEN_OMEGA if self.is_scaled_down(index) else self.frequency

    def __call__(self, layers: Sequence[Tensor], coords: Tensor, gain: Tensor | None = None) -> Tensor:
        """Map coords (..., 2, points) to (..., channels, points), times `gain` (..., 1, points)."""
        with torch.autocast(coords.device.type, enabled=False):  # bfloat16 cannot tell pixels apart
            units = self.features(coords)
            for index, layer in enumerate(layers[:-1]):
                omega = self.omega(index)
                sums = _apply(layer if omega is None else omega * layer, _with_one(units))
                if index == 0 and self.zoom is not None:
                    sums = sums + self.coarseness * self.zoom
                units = sums.relu() if omega is None else sums.sin()
            units = _with_one(units)
            # The last layer is linear, so the gain goes on the units, which cells often share.
            return _apply(layers[-1], units if gain is None else units * gain)

    def initial_layers(self, width: int, depth: int, channels: int) -> list[Tensor]:
        """Random weights: Sitzmann's initialisation for sines, He's for ReLUs."""
        features = 2 if self.fourier is None else 2 * len(self.fourier)
        layers = []
        for index, (inputs, outputs) in enumerate(pairwise([features, *[width] * depth, channels])):
            omega = self.omega(index)
            first_sine = self.kind == "siren" and index == 0
            bound = 1 / inputs if first_sine else math.sqrt(6 / inputs) / (omega or 1)
            layers.append(torch.empty(outputs, inputs + 1).uniform_(-bound, bound))
        return layers


def fourier_matrix(kind: str, width: int, frequency: float) -> Tensor | None:
    """Gaussian frequencies for the backbones that begin with Fourier features."""
    return torch.randn(width, 2) * frequency / 2 if kind in ("fourier", "ffsiren") else None


def _with_one(units: Tensor) -> Tensor:
    return functional.pad(units, (0, 0, 0, 1), value=1.0)


def _apply(layer: Tensor, units: Tensor) -> Tensor:
    # Unlike matmul, einsum makes one matrix product of what broadcasts instead of copying it.
    return torch.einsum("...oi,...ip->...op", layer, units)
