"""WIRE: Saragadam et al. (2023), "Wavelet Implicit Neural Representations", in its real form."""

from pydantic import Field
from torch import Tensor

from hyperinr.inr.backbones.siren import Siren
from hyperinr.registry import register


@register("wire")
class Wire(Siren):
    """The real Gabor wavelet, `sin(omega * z) * exp(-(s * z)^2)`, with SIREN's initialisation."""

    sharpness: float = Field(0.25, gt=0, le=10)
    """s over omega. The larger it is, the fewer waves a wavelet holds."""

    def activate(self, sums: Tensor, index: int) -> Tensor:
        # The floor keeps the tails out of the denormal numbers, which a CPU computes slowly.
        return sums.sin() * (-(self.sharpness * sums).square()).clamp(min=-30).exp()
