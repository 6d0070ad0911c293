"""A SIREN on Fourier features."""

from torch import Tensor

from hyperinr.inr.backbones.fourier import Fourier
from hyperinr.inr.backbones.siren import HIDDEN_OMEGA
from hyperinr.registry import register


@register("ffsiren")
class FfSiren(Fourier):
    """Gaussian Fourier features, then sines."""

    def activate(self, sums: Tensor, index: int) -> Tensor:
        return sums.sin()

    def omega(self, index: int) -> float:
        return HIDDEN_OMEGA
