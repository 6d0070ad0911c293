"""What defines a coordinate network: its encoding, its activation and its initialisation."""

import math
from itertools import pairwise
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from hyperinr.registry import Registry
from hyperinr.settings.section import Section


class Backbone(Section):
    """Its fields are its keys under `backbone`. It holds no weights: `inr.mlp` runs it on given ones.

    Hidden layer `index` computes `activate(omega(index) * (W @ inputs + b), index)`. The last is linear.
    """

    registry: ClassVar[Registry["Backbone"]] = Registry("backbone", "hyperinr.inr.backbones")
    name: ClassVar[str]

    width: int = Field(16, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(1, ge=1, le=32)
    """Hidden layers."""

    def activate(self, sums: Tensor, index: int) -> Tensor:
        """An elementwise function of (..., units, points), not in place."""
        raise NotImplementedError

    def omega(self, index: int) -> float:
        """A factor on the weights of layer `index`, by which they also start smaller and learn slower."""
        return 1.0

    def rate(self, index: int) -> float:
        """The factor on the learning rate of layer `index`."""
        return 1 / self.omega(index)

    def initial_layer(self, index: int, inputs: int, outputs: int) -> Tensor:
        """(outputs, inputs + 1), whose last column is the bias. By default, He's uniform initialisation."""
        bound = math.sqrt(6 / inputs) / self.omega(index)
        return torch.empty(outputs, inputs + 1).uniform_(-bound, bound)

    def encoding_matrix(self) -> Tensor | None:
        """Fixed random numbers for `encode`, which are stored with a model."""
        return None

    def encode(self, coords: Tensor, matrix: Tensor | None) -> Tensor:
        """What the first layer reads of coords (..., 2, points): (..., features, points)."""
        return coords

    def initial_layers(self, channels: int, matrix: Tensor | None) -> list[Tensor]:
        features = len(self.encode(torch.zeros(2, 1), matrix))
        sizes = pairwise([features, *[self.width] * self.depth, channels])
        return [self.initial_layer(index, *size) for index, size in enumerate(sizes)]
