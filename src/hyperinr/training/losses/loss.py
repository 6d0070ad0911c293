"""One term of the training loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import pydantic
from torch import Tensor

from hyperinr.inr.field import Field
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.registry import Registry
from hyperinr.settings.section import Section


@dataclass(frozen=True)
class Prediction:
    field: Field
    result: Tensor
    """The field's render, (batch, channels, height, width), not clamped."""
    target: Tensor
    enlargement: int = 1
    """Above 1, the target is a Lanczos enlargement, which constrains the field between the pixels."""


class Loss(Section):
    """A subclass defines `__call__`, or `build` if it needs the model or a network of its own."""

    registry: ClassVar[Registry["Loss"]] = Registry("loss", "hyperinr.training.losses")
    name: ClassVar[str]
    applies_between_pixels: ClassVar[bool] = True
    """Whether it is also taken against enlarged targets."""
    is_pixelwise: ClassVar[bool] = False
    """Whether it ignores where pixels lie, so that `train.points` can give it one row of random ones."""
    smallest_side: ClassVar[int] = 1
    trades_psnr: ClassVar[bool] = False
    """If so, validation PSNR is no guide, and a run keeps its last weights instead of its best."""

    weight: float = pydantic.Field(1.0, ge=0)
    """Its factor in the sum."""
    share: float = pydantic.Field(1.0, gt=0, le=1)
    """The last part of the budget, in which it is on."""

    def __call__(self, prediction: Prediction) -> Tensor:
        """Values whose mean is the term, such as one for each image."""
        raise NotImplementedError

    def build(self, model: Hypernetwork) -> Callable[[Prediction], Tensor]:
        return self
