"""A codec's one knob. Users give a quality, a file holds a level, and the networks see a fineness."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

DEFAULT_QUALITY = 60
LEVELS = 4096
FINEST = 2.0  # the fineness runs from minus this to this
MIDDLE_STEP = 0.068
STEP_DECAY = 0.91
GROWTH = 0.85  # of a usual photo's log size, with a unit of fineness


def level_of(quality: float) -> int:
    """For a quality from 1 to 100."""
    return round((quality - 1) / 99 * LEVELS)


def quality_of(level: int) -> float:
    return 1 + 99 * level / LEVELS


def fineness_of(level: int) -> float:
    return FINEST * (2 * level / LEVELS - 1)


def step_size(fineness: "Tensor") -> "Tensor":
    """Of the rounding, where pixels run from 0 to 1: from 0.42 to 0.011."""
    return MIDDLE_STEP * (-STEP_DECAY * fineness).exp()
