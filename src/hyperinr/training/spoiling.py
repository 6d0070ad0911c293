"""Which flaws of real files a super-resolution model is trained on, and how often."""

import numpy as np

from hyperinr.evaluation.degradations import KERNELS, Degradation

MOST_NOISE = 4.0  # deviation, in 8-bit levels
JPEG_QUALITIES = (60, 96)


def random_degradation(random: np.random.Generator) -> Degradation:
    """Any kernel, perhaps with noise, and more often than not as a JPEG."""
    return Degradation(
        KERNELS[random.integers(len(KERNELS))],
        noise=random.uniform(0, MOST_NOISE) if random.random() < 0.3 else 0,
        jpeg=int(random.integers(*JPEG_QUALITIES)) if random.random() < 0.6 else None,
    )
