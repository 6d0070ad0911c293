"""Training batches as a function of the seed and the step, so that a resumed run sees the same ones."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from joblib import cpu_count
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from hyperinr.data.prepared import PreparedData
from hyperinr.images.batches import OVERSHOOT
from hyperinr.images.levels import Levels
from hyperinr.images.resizing import shrink
from hyperinr.settings.model import Architecture, ModelSettings
from hyperinr.training.contrast import DRAWS, views
from hyperinr.training.spoiling import random_degradation

MOST_WORKERS = 12


def input_and_target(
    architecture: Architecture, images: Tensor, scale: int, depth: int
) -> tuple[Tensor, Tensor]:
    """What the model sees of prepared images, and what its field should give back at one of its scales."""
    if architecture.task == "reconstruction":
        return images, images
    height, width = (side // scale for side in images.shape[-2:])
    target = images[..., : height * scale, : width * scale]
    return shrink(target, (height, width), depth), target


def loader_workers(cores: int, gpus: int) -> int:
    """For each GPU's process, which needs a core itself. With none to spare, it makes its own batches."""
    return min(max(cores // max(gpus, 1) - 1, 0), MOST_WORKERS)


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def stretched(images: Tensor, levels: Levels) -> Tensor:
    """As a network is trained on them. Hot pixels are clipped, since they would drown the loss."""
    return levels.stretch(images).clamp(-OVERSHOOT, 1 + OVERSHOOT) if levels.is_narrow else images


def stretched_batches(data: PreparedData, limit: int | None = None, pixels: int = 2**16) -> Iterator[Tensor]:
    """The first training images, in order."""
    return (stretched(images, data.levels) for images in data_in_batches(data, "train", limit, pixels))


def data_in_batches(
    data: PreparedData, split: str, limit: int | None = None, pixels: int = 2**16
) -> Iterator[Tensor]:
    """A split, or its first `limit` images, in order and about `pixels` at a time."""
    count = min(data.count(split), limit or data.count(split))
    batch = max(pixels // data.manifest.size**2, 1)
    for start in range(0, count, batch):
        yield data.batch(split, slice(start, min(start + batch, count)))


@dataclass(frozen=True)
class Batches(Dataset[tuple[Tensor, Tensor]]):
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
        """The model's inputs, and its targets. With features, the inputs are two views of each."""
        train, scales, levels = self.settings.train, self.settings.scales, self.data.levels
        scale = scales[step % len(scales)]
        inputs, targets = input_and_target(self.settings, self._images(step, scale), scale, levels.depth)
        if train.spoiled:
            for row, place in enumerate(range(self.process, train.batch_size, self.processes)):
                random = np.random.default_rng([train.seed, 2, step, place])
                if random.random() < train.spoiled:
                    size = inputs.shape[2], inputs.shape[3]
                    inputs[row] = random_degradation(random)(targets[row, None], size, random, levels)[0]
        inputs, targets = stretched(inputs, levels), stretched(targets, levels)
        if self.settings.features:
            draws = np.random.default_rng([train.seed, 3, step]).uniform(-1, 1, (2, train.batch_size, DRAWS))
            own = torch.from_numpy(draws[:, self.process :: self.processes]).float()
            inputs = views(inputs.repeat(2, 1, 1, 1), own.flatten(0, 1))
        return inputs, targets

    def stream(self, first: int, device: torch.device) -> Iterator[list[Tensor]]:
        """The batches from step `first` on. For a GPU, other processes make them ahead of time."""
        is_gpu = device.type == "cuda"
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=itertools.count(first),
            num_workers=loader_workers(cpu_count(), min(self.processes, torch.cuda.device_count()))
            if is_gpu
            else 0,
            pin_memory=is_gpu,
            generator=torch.Generator(),  # else it draws a seed from the caller's random numbers
        )
        return ([images.to(device, non_blocking=True) for images in pair] for pair in loader)

    def _images(self, step: int, scale: int) -> Tensor:
        train, images = self.settings.train, self.data.batch("train", self.indices(step))
        random, size = np.random.default_rng([train.seed, 1, step]), images.shape[-1]
        crop = min(train.crop or size, size)
        if scale < self.settings.scale:  # inputs are as large at every scale
            crop = crop // self.settings.scale * scale
        if crop < size:
            corners = random.integers(size - crop + 1, size=(train.batch_size, 2))[
                self.process :: self.processes
            ]
            crops = [
                image[:, y : y + crop, x : x + crop] for image, (y, x) in zip(images, corners, strict=True)
            ]
            images = torch.stack(crops)
        images = images.flip(-1) if random.random() < 0.5 else images
        return images.rot90(int(random.integers(4)), (2, 3)).contiguous() if train.turns else images
