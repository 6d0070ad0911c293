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

from hyperinr.data.dataset import ImageSet
from hyperinr.io.images.batches import OVERSHOOT
from hyperinr.io.images.levels import Levels
from hyperinr.training.setup import Setup

MOST_WORKERS = 12


def loader_workers(cores: int, gpus: int) -> int:
    """For each GPU's process, which needs a core itself. With none to spare, it makes its own batches."""
    return min(max(cores // max(gpus, 1) - 1, 0), MOST_WORKERS)


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def stretched(images: Tensor, levels: Levels) -> Tensor:
    """As a network is trained on them. Hot pixels are clipped, since they would drown the loss."""
    return levels.stretch(images).clamp(-OVERSHOOT, 1 + OVERSHOOT) if levels.is_narrow else images


@dataclass(frozen=True)
class Batches(Dataset[tuple[Tensor, Tensor, Tensor]]):
    """One process's share of each batch. Only that share is read."""

    data: ImageSet
    setup: Setup
    process: int = 0
    processes: int = 1

    def indices(self, step: int) -> np.ndarray:
        count, size = self.data.count("train"), self.setup.train.batch_size
        epochs, places = np.divmod(np.arange(step * size, (step + 1) * size), count)
        parts = [
            _epoch_order(self.setup.train.seed, int(epoch), count)[places[epochs == epoch]]
            for epoch in np.unique(epochs)
        ]
        return np.concatenate(parts)[self.process :: self.processes]

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """The model's inputs, its targets, and the views that its own losses take."""
        train, task, levels = self.setup.train, self.setup.architecture.task, self.data.levels
        scale, own = task.scales[step % len(task.scales)], slice(self.process, None, self.processes)
        # For a task or a model that draws from torch. The trainer restores the caller's state.
        seed = np.random.SeedSequence([train.seed, 4, step, self.process]).generate_state(1)
        torch.default_generator.manual_seed(int(seed[0]))
        rows = self.indices(step)
        if self.setup.pair_scale:
            inputs, targets = self._varied(step, scale, *self.data.pairs("train", rows))
        else:
            (images,) = self._varied(step, scale, self.data.batch("train", rows))
            inputs, targets = task.pair(images, scale, levels)
            places = range(train.batch_size)[own]
            randoms = (np.random.default_rng([train.seed, 2, step, place]) for place in places)
            inputs = task.augment(inputs.clone(), targets, levels, train, randoms)
        inputs = stretched(inputs, levels)
        random = np.random.default_rng([train.seed, 3, step])
        views = self.setup.architecture.hypernetwork.views(inputs, random, train.batch_size, own)
        return inputs, stretched(targets, levels), views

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
        return ([images.to(device, non_blocking=True) for images in batch] for batch in loader)

    def _varied(self, step: int, scale: int, *batches: Tensor) -> list[Tensor]:
        """Cropped, mirrored and turned alike. Crops fall on the pixels of the first, the coarsest."""
        train, size, side = self.setup.train, self.data.size, batches[0].shape[-1]
        random = np.random.default_rng([train.seed, 1, step])
        crop = min(train.crop or size, size) * side // size
        if scale < (highest := self.setup.architecture.task.scales[-1]):  # inputs are as large at every scale
            crop = crop // highest * scale
        corners = random.integers(side - crop + 1, size=(train.batch_size, 2)) if crop < side else None
        # A real input's blur or offset may have a direction, which mirroring would hide.
        is_mirrored = random.random() < 0.5 and (train.turns or not self.setup.pair_scale)
        turns = int(random.integers(4))

        def vary(images: Tensor) -> Tensor:
            if corners is not None:
                factor = images.shape[-1] // side
                places = zip(images, factor * corners[self.process :: self.processes], strict=True)
                length = factor * crop
                images = torch.stack([image[:, y : y + length, x : x + length] for image, (y, x) in places])
            images = images.flip(-1) if is_mirrored else images
            return images.rot90(turns, (2, 3)).contiguous() if train.turns else images

        return [vary(images) for images in batches]
