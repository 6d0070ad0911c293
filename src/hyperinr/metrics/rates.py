"""Comparing codecs by their curves of rate against quality."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import PchipInterpolator

DECIBELS = 30.0, 40.0

Curve = tuple[Sequence[float], Sequence[float]]
"""Mean bits a pixel, and mean PSNR."""


def bd_rate(curve: Curve, anchor: Curve) -> float | None:
    """The share of bits that `curve` takes beyond `anchor` at equal PSNR (Bjontegaard, 2001).

    It is the mean difference of log rates over as much of 30 to 40 dB as both cover, or None if that is none.
    """
    low, high = common_range(curve, anchor)
    if low >= high:
        return None
    own, other = (_log_rate(*one).integrate(low, high) for one in (curve, anchor))
    return float(np.expm1((own - other) / (high - low)))


def common_range(*curves: Curve) -> tuple[float, float]:
    return max(DECIBELS[0], *(min(one[1]) for one in curves)), min(
        DECIBELS[1], *(max(one[1]) for one in curves)
    )


def _log_rate(rates: Sequence[float], psnrs: Sequence[float]) -> PchipInterpolator:
    ascending, first = np.unique(psnrs, return_index=True)
    return PchipInterpolator(ascending, np.log(rates)[first])
