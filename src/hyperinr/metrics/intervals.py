"""95% confidence intervals, and figures that know how sure they are."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Self

import numpy as np

Z = 1.959964


class Estimate(float):
    """A mean, with half the width of its 95% interval."""

    margin: float

    def __new__(cls, mean: float, margin: float = 0.0) -> Self:
        self = super().__new__(cls, mean)
        self.margin = margin
        return self


class Capped(float):
    """A mean PSNR in which some images are at the cap. It is a lower bound, so is never subtracted."""

    steps: int | None
    """After which all the images were exact, if they were."""

    def __new__(cls, mean: float, steps: int | None = None) -> Self:
        self = super().__new__(cls, mean)
        self.steps = steps
        return self


def wilson(accuracy: float, count: int) -> tuple[float, float]:
    """The 95% interval, which does not vanish at 0 or 100%. For a mean over attributes it errs wide."""
    centre = count * accuracy + Z**2 / 2
    reach = Z * math.sqrt(count * accuracy * (1 - accuracy) + Z**2 / 4)
    return max((centre - reach) / (count + Z**2), 0), min((centre + reach) / (count + Z**2), 1)


def mean_and_margin(values: np.ndarray) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval, by Student's t."""
    from scipy.special import stdtrit

    error = values.std(ddof=1) / math.sqrt(len(values))
    return float(values.mean()), float(stdtrit(len(values) - 1, 0.975) * error)


def estimate(values: Sequence[float]) -> float:
    """The mean of independent values, with its interval if there are several. Their own margins widen it."""
    if len(values) == 1:
        return values[0]
    if any(isinstance(value, Capped) for value in values):
        steps = [value.steps for value in values if isinstance(value, Capped) and value.steps is not None]
        return Capped(fmean(values), max(steps) if len(steps) == len(values) else None)
    own = fmean(getattr(value, "margin", 0) for value in values)
    if len(set(values)) == 1:
        return Estimate(values[0], own) if own else values[0]
    mean, margin = mean_and_margin(np.array(values, float))
    return Estimate(mean, math.hypot(margin, own))


def p_value(differences: Sequence[float]) -> float:
    """Of the paired t-test, on both sides: how often chance alone would give a mean this far from zero."""
    from scipy.special import stdtr

    mean, error = fmean(differences), np.std(differences, ddof=1) / math.sqrt(len(differences))
    return float(2 * stdtr(len(differences) - 1, -abs(mean) / error) if error else not mean)
