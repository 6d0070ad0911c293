"""SIREN: Sitzmann et al. (2020), "Implicit Neural Representations with Periodic Activation Functions"."""

import torch
from pydantic import Field
from torch import Tensor

from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.registry import register

HIDDEN_OMEGA = 30.0


@register("siren")
class Siren(Backbone):
    """Sine activations."""

    frequency: float = Field(5.0, gt=0, le=10_000)
    """The first layer's omega. Coordinates run from -1 to 1 over a cell."""

    def activate(self, sums: Tensor, index: int) -> Tensor:
        return sums.sin()

    def omega(self, index: int) -> float:
        return HIDDEN_OMEGA if index else self.frequency

    # The first layer is not made smaller by its omega, which thereby sets the frequencies.

    def rate(self, index: int) -> float:
        return super().rate(index) if index else 1.0

    def initial_layer(self, index: int, inputs: int, outputs: int) -> Tensor:
        if index:
            return super().initial_layer(index, inputs, outputs)
        return torch.empty(outputs, inputs + 1).uniform_(-1 / inputs, 1 / inputs)
