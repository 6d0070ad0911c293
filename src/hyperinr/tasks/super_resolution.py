"""Enlarging: the field is a bounded residual over the bicubic interpolation of a low-resolution image."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pydantic
from torch import Tensor

from hyperinr.data.degradations import random_degradation
from hyperinr.io.images.levels import Levels
from hyperinr.io.images.resizing import shrink
from hyperinr.registry import register
from hyperinr.settings.model import TrainSettings
from hyperinr.tasks.task import Task


@register("super_resolution")
class SuperResolution(Task):
    """The field gives a larger image than the input."""

    train_keys = frozenset({"spoiled"})
    error_floor = 5e-4  # photos are scored whole, where their smooth patches count for little
    is_residual = True
    takes_pairs = True

    scale: int = pydantic.Field(2, ge=2, le=16)
    """The enlargement that it is trained for. Real pairs replace it and `lowest_scale` by their own."""
    lowest_scale: int | None = pydantic.Field(None, ge=2, le=16)
    """With it, a model that takes any size is trained for each whole scale from this one to `scale`."""

    @pydantic.model_validator(mode="after")
    def _has_scales(self) -> Self:
        if not self.scales:
            raise ValueError(f"lowest_scale ({self.lowest_scale}) must not exceed scale ({self.scale})")
        return self

    @property
    def scales(self) -> range:
        return range(self.lowest_scale or self.scale, self.scale + 1)

    @property
    def title(self) -> str:
        return ", ".join(f"{scale}x" for scale in self.scales) + " super-resolution"

    def at_scale(self, scale: int) -> Self:
        return self.model_copy(update={"scale": scale, "lowest_scale": None})

    def pair(self, images: Tensor, scale: int, levels: Levels) -> tuple[Tensor, Tensor]:
        height, width = (side // scale for side in images.shape[-2:])
        target = images[..., : height * scale, : width * scale]
        return shrink(target, (height, width), levels.depth), target

    def augment(
        self,
        inputs: Tensor,
        targets: Tensor,
        levels: Levels,
        train: TrainSettings,
        randoms: Iterable[np.random.Generator],
    ) -> Tensor:
        size = inputs.shape[2], inputs.shape[3]
        for row, random in enumerate(randoms if train.spoiled else ()):
            if random.random() < train.spoiled:
                inputs[row] = random_degradation(random)(targets[row, None], size, random, levels)[0]
        return inputs

    def as_scored(self, result: Tensor, levels: Levels) -> Tensor:
        return levels.quantize(result)
