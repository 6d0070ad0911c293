"""The loss of a codec."""

from collections.abc import Callable

from torch import Tensor

from hyperinr.errors import UsageError
from hyperinr.models.codec.field import CodedWeights
from hyperinr.models.codec.quality import MIDDLE_STEP, step_size
from hyperinr.models.codec.symbols import ERROR_PRICE
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.registry import register
from hyperinr.training.losses.loss import Loss, Prediction


@register("rate_distortion")
class RateDistortion(Loss):
    """Bits a pixel plus the squared error at its price, for a codec at each image's random quality."""

    applies_between_pixels = False

    def build(self, model: Hypernetwork) -> Callable[[Prediction], Tensor]:
        if model.task.loss != self.name:
            raise UsageError(f"The loss {self.name} needs the task compression.")
        return self

    def __call__(self, prediction: Prediction) -> Tensor:
        weights, error = prediction.field.weights, prediction.result - prediction.target
        assert isinstance(weights, CodedWeights) and weights.bits is not None
        step = step_size(weights.latent[:, -1, 0, 0].detach())
        bits = weights.bits + ERROR_PRICE * error.square().sum(dim=(1, 2, 3)) / step**2
        # Rates fall about as the step rises, and a saving of 1% should count alike at each.
        return bits / error[0, 0].numel() * step / MIDDLE_STEP
