"""Walking over a split in batches that hold about the same number of pixels at any image size."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor
from tqdm import tqdm

from hyperinr.data.prepared import PreparedData

PIXELS_AT_ONCE = 65_536


def batches(
    data: PreparedData, split: str, rows: np.ndarray, title: str, pixels: int | None = None
) -> Iterator[Tensor]:
    """The images at `rows` as (batch, channels, height, width), under a progress bar."""
    step = max(1, (pixels or PIXELS_AT_ONCE) // data.manifest.size**2)
    with tqdm(total=len(rows), desc=title, unit="image", leave=False, disable=None) as progress:
        for start in range(0, len(rows), step):
            images = data.batch(split, rows[start : start + step])
            yield images
            progress.update(len(images))


def first_rows(data: PreparedData, split: str, limit: int | None = None) -> np.ndarray:
    """A fair sample, since splits are stored shuffled."""
    return np.arange(data.count(split))[:limit]
