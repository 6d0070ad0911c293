"""What a hypernetwork is given, and what its field should give back."""

from collections.abc import Iterable
from typing import ClassVar, Self

import numpy as np
from torch import Tensor

from hyperinr.inr.field import Field
from hyperinr.inr.residual import ResidualField
from hyperinr.io.images.levels import Levels
from hyperinr.registry import Registry
from hyperinr.settings.model import TrainSettings
from hyperinr.settings.section import Section

RESIDUAL_BOUND = 1.0  # the input's error never exceeds the range of the pixels


class Task(Section):
    """Its fields are keys of a model's entry."""

    registry: ClassVar[Registry["Task"]] = Registry("task", "hyperinr.tasks")
    name: ClassVar[str]
    train_keys: ClassVar[frozenset[str]] = frozenset()
    """Those of `settings.model.SPECIAL_TRAIN_KEYS` that it heeds."""
    error_floor: ClassVar[float] = 1e-5
    """50 dB. Below it, an image that is already right would drown the others' gradients."""
    loss: ClassVar[str] = "log_mse"
    """The term that stands in place of the default loss."""
    needs_own_model: ClassVar[bool] = False
    """Whether only a hypernetwork that is registered as `LAYOUT/TASK` can do it."""
    is_residual: ClassVar[bool] = False
    """Whether the weights draw a correction to the input, which starts at zero, and not the image."""
    has_holes: ClassVar[bool] = False
    """Whether `pair` hides pixels of the input, as NaN. The model fills them smoothly before it looks."""
    takes_pairs: ClassVar[bool] = False
    """Whether real pairs stand in for `pair` and `augment`. Other tasks take only the pairs' targets."""

    @property
    def scales(self) -> range:
        """The enlargements from input to target, which training takes in turn."""
        return range(1, 2)

    @property
    def title(self) -> str:
        return self.name

    def at_scale(self, scale: int) -> Self:
        """The task as real pairs of this scale teach it."""
        return self

    def pair(self, images: Tensor, scale: int, levels: Levels) -> tuple[Tensor, Tensor]:
        """The model's input and its target, from (batch, channels, height, width) as the data hold them.

        It serves training and validation alike. It may draw from torch's generator, which is seeded.
        """
        raise NotImplementedError

    def augment(
        self,
        inputs: Tensor,
        targets: Tensor,
        levels: Levels,
        train: TrainSettings,
        randoms: Iterable[np.random.Generator],
    ) -> Tensor:
        """The inputs as training alone sees them. `randoms` has a generator for each image."""
        return inputs

    def finish(self, field: Field, inputs: Tensor) -> Field:
        """The field that users get, from the one that the weights draw."""
        return ResidualField(field, inputs, RESIDUAL_BOUND) if self.is_residual else field

    def as_scored(self, result: Tensor, levels: Levels) -> Tensor:
        return result
