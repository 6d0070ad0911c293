"""What the same count of numbers buys without a network: a thumbnail, or principal components."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from hyperinr.data.batches import batches, first_rows
from hyperinr.data.prepared import PreparedData
from hyperinr.io.images.resizing import resize
from hyperinr.studies.evaluate import PCA_WIDTH

Size = tuple[int, int]
PCA_PIXELS_AT_ONCE = 2**21
RANKING_IMAGES = 2048


def thumbnail_size(numbers: int, channels: int, size: Size) -> Size:
    """The smallest image of about this shape that holds `numbers`, but no larger than `size`."""
    height, width = size
    for side in range(1, max(size)):
        small = math.ceil(side * height / max(size)), math.ceil(side * width / max(size))
        if channels * small[0] * small[1] >= numbers:
            return small
    return size


def through_thumbnail(images: Tensor, size: Size) -> Tensor:
    """Shrink and enlarge again. The thumbnail is not rounded, as a latent is not."""
    return resize(resize(images, size), (images.shape[-2], images.shape[-1]))


@dataclass(frozen=True)
class Pca:
    mean: Tensor
    """(channels, height, width)."""
    frequencies: Tensor
    """Which cosine coefficients the components span."""
    components: Tensor
    """(frequencies, count), orthonormal, the strongest first."""

    def reconstruct(self, images: Tensor, count: int) -> Tensor:
        """`images` from their first `count` components."""
        basis = self.components[:, :count]
        spectra = _cosine_transform(images - self.mean).flatten(1)
        kept = torch.zeros_like(spectra)
        kept[:, self.frequencies] = spectra[:, self.frequencies] @ basis @ basis.T
        return self.mean + _cosine_transform(kept.view(images.shape), inverse=True)


def fit_pca(data: PreparedData, count: int, device: torch.device | str = "cpu") -> Pca:
    """Up to `count` components of the whole training split; N images have at most N - 1.

    Exact for images of up to `max(PCA_WIDTH, 4 * count)` values. Larger ones get the exact PCA of that many
    cosine coefficients, those that vary most: the rest are too weak to enter the leading components.
    """
    rows = first_rows(data, "train")
    mean = torch.from_numpy(data.images("train").mean(0) / (2**data.manifest.depth - 1))
    mean = mean.permute(2, 0, 1).to(device, torch.float32)

    def spectra(rows: np.ndarray) -> Iterator[Tensor]:
        for images in batches(data, "train", rows, "PCA", PCA_PIXELS_AT_ONCE):
            yield _cosine_transform(images.to(device) - mean).flatten(1)

    variance = mean.new_zeros(mean.numel())
    for part in spectra(rows[:RANKING_IMAGES]):
        variance += part.square().sum(0)
    frequencies = variance.argsort(descending=True, stable=True)[: max(PCA_WIDTH, 4 * count)].sort().values
    parts = (part[:, frequencies] for part in spectra(rows))
    if 2 * len(rows) < len(frequencies):
        components = torch.linalg.svd(torch.cat(list(parts)).T, full_matrices=False).U
    else:
        scatter = mean.new_zeros(len(frequencies), len(frequencies))
        for part in parts:
            scatter.addmm_(part.T, part)
        components = torch.linalg.eigh(scatter).eigenvectors.flip(1)
    return Pca(mean, frequencies, components[:, : min(count, len(rows) - 1)].contiguous())


def _cosine_transform(images: Tensor, *, inverse: bool = False) -> Tensor:
    """The orthonormal DCT over colours, rows and columns."""
    for _ in range(3):
        basis = _cosine_basis(images.shape[1], images.device)
        images = images.movedim(1, -1) @ (basis if inverse else basis.T)
    return images


@cache
def _cosine_basis(length: int, device: torch.device) -> Tensor:
    steps = torch.arange(length, dtype=torch.float64)
    waves = torch.cos(math.pi / length * steps[:, None] * (steps + 0.5))
    return (waves / waves.norm(dim=1, keepdim=True)).to(device, torch.float32)
