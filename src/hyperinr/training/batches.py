"""Training batches as a function of the seed and the step, so that a resumed run sees the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from hyperinr.data.prepared import PreparedData
from hyperinr.images.resizing import shrink
from hyperinr.settings.model import Architecture, ModelSettings
from hyperinr.training.spoiling import spoiled_input


def input_and_target(architecture: Architecture, images: Tensor) -> tuple[Tensor, Tensor]:
    """What the model sees of prepared images, and what its field should give back."""
    if architecture.task == "reconstruction":
        return images, images
    height, width = (side // architecture.scale for side in images.shape[-2:])
    target = images[..., : height * architecture.scale, : width * architecture.scale]
    return shrink(target, (height, width)), target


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
    settings: ModelSettings
    process: int = 0
    processes: int = 1

    def indices(self, step: int) -> np.ndarray:
        count, size = self.data.count("train"), self.settings.train.batch_size
        epochs, places = np.divmod(np.arange(step * size, (step + 1) * size), count)
        parts = [
            _epoch_order(self.settings.train.seed, int(epoch), count)[places[epochs == epoch]]
            for epoch in np.unique(epochs)
        ]
        return np.concatenate(parts)[self.process :: self.processes]

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        """The model's inputs, and its targets."""
        train = self.settings.train
        inputs, targets = input_and_target(self.settings, self._images(step))
        if train.spoiled:
            for row, place in enumerate(range(self.process, train.batch_size, self.processes)):
                random = np.random.default_rng([train.seed, 2, step, place])
                if random.random() < train.spoiled:
                    inputs[row] = spoiled_input(targets[row], (inputs.shape[2], inputs.shape[3]), random)
        return inputs, targets

    def _images(self, step: int) -> Tensor:
        images = self.data.batch("train", self.indices(step))
        random = np.random.default_rng([self.settings.train.seed, 1, step])
        if (crop := self.settings.train.crop) is not None and crop < images.shape[-1]:
            corners = random.integers(images.shape[-1] - crop + 1, size=(self.settings.train.batch_size, 2))
            corners = corners[self.process :: self.processes]
            crops = [
                image[:, y : y + crop, x : x + crop] for image, (y, x) in zip(images, corners, strict=True)
            ]
            images = torch.stack(crops)
        return images.flip(-1) if random.random() < 0.5 else images
