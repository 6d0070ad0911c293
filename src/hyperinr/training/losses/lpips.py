"""LPIPS (Zhang et al., 2018) as a loss."""

from collections.abc import Callable

from pydantic import Field
from torch import Tensor

from hyperinr.metrics.lpips import load_lpips
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.registry import register
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.training.losses.loss import Loss, Prediction


@register("lpips")
class Lpips(Loss):
    """LPIPS with VGG, which trades PSNR for a sharper look. The run keeps its last weights."""

    applies_between_pixels = False
    trades_psnr = True
    smallest_side = 16

    share: float = Field(0.05, gt=0, le=1)
    """The last part of the budget, in which it is on. Such a step costs about ten plain ones."""
    weights: str | None = None
    """A file of VGG's weights, as in `lpips.weights`; null downloads it."""

    def build(self, model: Hypernetwork) -> Callable[[Prediction], Tensor]:
        distance = load_lpips(LpipsSettings(backbone="vgg", weights=self.weights), model.device)
        return lambda prediction: distance(prediction.result, prediction.target)
