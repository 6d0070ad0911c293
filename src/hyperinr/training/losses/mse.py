"""The L2 loss."""

from torch import Tensor

from hyperinr.registry import register
from hyperinr.training.losses.loss import Loss, Prediction


@register("mse")
class Mse(Loss):
    """The mean squared error."""

    is_pixelwise = True

    def __call__(self, prediction: Prediction) -> Tensor:
        return (prediction.result - prediction.target).square()
