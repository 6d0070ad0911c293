"""Whatever users pass as images, as the tensor that networks see."""

from typing import Any

from torch import Tensor

from hyperinr.errors import UsageError
from hyperinr.io.images.limits import check_size
from hyperinr.io.images.picture import Appearance
from hyperinr.io.images.reading import as_picture

OVERSHOOT = 0.5  # resampling and rendering leave [0, 1] by less than this; 0-255 and [-1, 1] images by more


def as_batch(images: Any, channels: int, *, checks_range: bool = True) -> tuple[Tensor, Appearance | None]:
    """(batch, channels, height, width) float32, and for a single picture what it has beside its colours."""
    if not isinstance(images, Tensor):
        picture = as_picture(images)
        return picture.colour(channels)[None], picture.appearance
    if images.dim() != 4 or not len(images) or images.shape[1] not in (1, channels):
        raise UsageError(f"Images must be (batch, {channels}, height, width), not {tuple(images.shape)}.")
    check_size(*images.shape[2:])
    if checks_range:
        _check_range(images)
    appearance = Appearance(1) if images.shape[1] < channels else None
    return images.float().expand(-1, channels, -1, -1), appearance


def _check_range(images: Tensor) -> None:
    low, high = images.detach().amin().item(), images.detach().amax().item()
    if not (images.is_floating_point() and -OVERSHOOT <= low <= high <= 1 + OVERSHOOT):
        raise UsageError(f"Images must be floats in [0, 1], not {images.dtype} from {low:g} to {high:g}.")
