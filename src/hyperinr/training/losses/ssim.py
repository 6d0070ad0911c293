"""Structural similarity (Wang et al., 2004) as a loss."""

from torch import Tensor

from hyperinr.metrics.pixels import ssim
from hyperinr.registry import register
from hyperinr.training.losses.loss import Loss, Prediction


@register("ssim")
class Ssim(Loss):
    """1 - SSIM, which trades a little PSNR for SSIM."""

    applies_between_pixels = False
    smallest_side = 16

    def __call__(self, prediction: Prediction) -> Tensor:
        return 1 - ssim(prediction.result.contiguous(), prediction.target.contiguous())
