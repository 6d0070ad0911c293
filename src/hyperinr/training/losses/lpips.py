"""LPIPS (Zhang et al., 2018) as a loss."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field
from torch import Tensor

from hyperinr.metrics.lpips import TRUNKS, load_lpips
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.registry import register
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.training.losses.loss import Loss, Prediction


@register("lpips")
class Lpips(Loss):
    """LPIPS, which trades PSNR for a sharper look. The run keeps its last weights."""

    applies_between_pixels = False
    trades_psnr = True

    backbone: Literal["vgg", "alex"] = "vgg"
    """The network, whose own score then flatters the model."""
    share: float = Field(0.05, gt=0, le=1)
    """The last part of the budget, in which it is on. With VGG, a step costs about ten plain ones."""
    weights: str | None = None
    """A file of its weights, as in `lpips.weights`; null downloads it."""

    @property
    def smallest_side(self) -> int:  # type: ignore[override]
        return TRUNKS[self.backbone].smallest_side

    def build(self, model: Hypernetwork) -> Callable[[Prediction], Tensor]:
        distance = load_lpips(LpipsSettings(backbone=self.backbone, weights=self.weights), model.device)
        return lambda prediction: distance(prediction.result, prediction.target)
