"""FINER: Liu et al. (2024), flexible spectral-bias tuning by variable-periodic activation functions."""

from pydantic import Field
from torch import Tensor

from hyperinr.inr.backbones.siren import Siren
from hyperinr.registry import register


@register("finer")
class Finer(Siren):
    """`sin(omega * (abs(z) + 1) * z)`: a sine that oscillates faster away from zero."""

    bias_range: float = Field(0.7, ge=0, le=100)
    """The first layer's biases start within plus or minus this. A wider range reaches higher frequencies."""

    def activate(self, sums: Tensor, index: int) -> Tensor:
        return ((sums.abs() / self.omega(index) + 1) * sums).sin()

    def initial_layer(self, index: int, inputs: int, outputs: int) -> Tensor:
        layer = super().initial_layer(index, inputs, outputs)
        if index == 0:
            layer[:, -1].uniform_(-self.bias_range, self.bias_range)
        return layer
