"""The L1 loss."""

from torch import Tensor

from hyperinr.registry import register
from hyperinr.training.losses.loss import Loss, Prediction


@register("l1")
class L1(Loss):
    """The mean absolute error."""

    is_pixelwise = True

    def __call__(self, prediction: Prediction) -> Tensor:
        return (prediction.result - prediction.target).abs()
