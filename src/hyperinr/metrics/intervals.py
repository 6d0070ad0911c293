"""95% confidence intervals."""

import math

import numpy as np

Z = 1.959964


def wilson(accuracy: float, count: int) -> tuple[float, float]:
    """The 95% interval, which does not vanish at 0 or 100%. For a mean over attributes it errs wide."""
    centre = count * accuracy + Z**2 / 2
    reach = Z * math.sqrt(count * accuracy * (1 - accuracy) + Z**2 / 4)
    return max((centre - reach) / (count + Z**2), 0), min((centre + reach) / (count + Z**2), 1)


def mean_and_margin(gains: np.ndarray) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval."""
    from scipy.stats import t

    error = gains.std(ddof=1) / math.sqrt(len(gains))
    return float(gains.mean()), float(t.ppf(0.975, len(gains) - 1) * error)
