"""Training batches as a function of the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from hyperinr.data.prepared import PreparedData
from hyperinr.settings.model import TrainSettings


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def data_in_batches(
    data: PreparedData, split: str, limit: int | None = None, pixels: int = 2**16
) -> Iterator[Tensor]:
    """A split, or its first `limit` images, in order and about `pixels` at a time."""
    count = min(data.count(split), limit or data.count(split))
    batch = max(pixels // data.manifest.size**2, 1)
    for start in range(0, count, batch):
        yield data.batch(split, slice(start, min(start + batch, count)))


@dataclass(frozen=True)
class Batches:
    """One process's share of each batch. Only that share is read from the memory-mapped data."""

    data: PreparedData
    settings: TrainSettings
    process: int = 0
    processes: int = 1

    def indices(self, step: int) -> np.ndarray:
        count, size = self.data.count("train"), self.settings.batch_size
        epochs, places = np.divmod(np.arange(step * size, (step + 1) * size), count)
        parts = [
            _epoch_order(self.settings.seed, int(epoch), count)[places[epochs == epoch]]
            for epoch in np.unique(epochs)
        ]
        return np.concatenate(parts)[self.process :: self.processes]

    def __getitem__(self, step: int) -> Tensor:
        images = self.data.batch("train", self.indices(step))
        random = np.random.default_rng([self.settings.seed, 1, step])
        if (crop := self.settings.crop) is not None and crop < images.shape[-1]:
            corners = random.integers(images.shape[-1] - crop + 1, size=(self.settings.batch_size, 2))
            corners = corners[self.process :: self.processes]
            crops = [
                image[:, y : y + crop, x : x + crop] for image, (y, x) in zip(images, corners, strict=True)
            ]
            images = torch.stack(crops)
        return images.flip(-1) if random.random() < 0.5 else images
