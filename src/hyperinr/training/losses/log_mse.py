"""The default loss."""

from collections.abc import Callable
from functools import partial

from pydantic import Field
from torch import Tensor

from hyperinr.inr.grid import GridField
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.registry import register
from hyperinr.training.losses.loss import Loss, Prediction

GRID_WEIGHT = 40.0


@register("log_mse")
class LogMse(Loss):
    """The logarithm of each image's squared error: the mean PSNR, up to sign and scale."""

    is_pixelwise = True

    floor: float | None = Field(None, gt=0)
    """Added to the error, so that easy images do not drown others. Null is 1e-5, or 5e-4 for upscaling."""

    def build(self, model: Hypernetwork) -> Callable[[Prediction], Tensor]:
        return partial(_log_mse, self.floor or model.task.error_floor)


def _log_mse(floor: float, prediction: Prediction) -> Tensor:
    error, field = prediction.result - prediction.target, prediction.field.network
    squared = error.square().mean(dim=(1, 2, 3))
    if isinstance(field, GridField) and prediction.enlargement > 1:
        squared = squared + GRID_WEIGHT * grid_error(error, field.cell * error.shape[3] // field.size[1])
    return (squared + floor).log()


def grid_error(error: Tensor, period: int) -> Tensor:
    """(batch,) mean square of what repeats from cell to cell. PSNR hardly notices it; the eye does."""
    rows, columns = error.shape[2] // period, error.shape[3] // period
    cells = (
        error[..., : rows * period, : columns * period].unflatten(3, (columns, -1)).unflatten(2, (rows, -1))
    )
    return cells.mean(dim=(2, 4)).var(dim=(2, 3), correction=0).mean(dim=1)
