"""Walking over a split in batches that hold about the same number of pixels at any image size."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor
from tqdm import tqdm

from hyperinr.data.dataset import ImageSet

PIXELS_AT_ONCE = 65_536


def batches(
    data: ImageSet, split: str, rows: np.ndarray, title: str, pixels: int | None = None
) -> Iterator[Tensor]:
    """The images at `rows` as (batch, channels, height, width), under a progress bar."""
    with tqdm(total=len(rows), desc=title, unit="image", leave=False, disable=None) as progress:
        for part in row_batches(data, rows, pixels):
            yield data.batch(split, part)
            progress.update(len(part))


def row_batches(data: ImageSet, rows: np.ndarray, pixels: int | None = None) -> Iterator[np.ndarray]:
    step = max(1, (pixels or PIXELS_AT_ONCE) // data.size**2)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def first_rows(data: ImageSet, split: str, limit: int | None = None) -> np.ndarray:
    """A fair sample, since splits are stored shuffled."""
    return np.arange(data.count(split))[:limit]
