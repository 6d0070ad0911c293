"""Tancik et al. (2020), "Fourier Features Let Networks Learn High Frequency Functions [...]"."""

import torch
from pydantic import Field
from torch import Tensor

from hyperinr.inr.backbones.relu import Relu
from hyperinr.registry import register


@register("fourier")
class Fourier(Relu):
    """Gaussian Fourier features, then ReLUs."""

    frequency: float = Field(5.0, gt=0, le=10_000)
    """Twice the deviation of the phases. Coordinates run from -1 to 1 over a cell."""

    def encoding_matrix(self) -> Tensor:
        return torch.randn(self.width, 2) * self.frequency / 2

    def encode(self, coords: Tensor, matrix: Tensor | None) -> Tensor:
        assert matrix is not None
        phases = matrix @ coords
        return torch.cat([phases.sin(), phases.cos()], dim=-2)
