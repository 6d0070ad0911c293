"""Features that need no trained model, to set the probe of generated weights against."""

from functools import cache, partial

import torch
from scipy.linalg import eigh
from torch import Tensor
from torch.nn import functional

from hyperinr.inr.tiling import in_batches
from hyperinr.models.devices import has_bfloat16
from hyperinr.models.vectors import features, pooled
from hyperinr.studies.probe import LinearProbe, Probe
from hyperinr.studies.probe.classifier import Extractor, Probing, Task, in_mixed_precision
from hyperinr.training.batches import stretched
from hyperinr.training.setup import Setup
from hyperinr.training.start import build_model, initialise

WEAKEST_COMPONENT = 1e-6  # as a share of the first's variance; weaker ones are float32's rounding
KERNEL, CONVOLVED_SIDE = 5, 32  # of the random filters, and the most pixels across that they see


class Controls:
    """Each is computed once, however many models it stands beside."""

    def __init__(self, task: Task, settings: LinearProbe, largest_latent: int, device: torch.device) -> None:
        self._task, self._settings, self._device = task, settings, device
        self.pca, self.random, self.convolved = cache(self._pca), cache(self._random), cache(self._convolved)

        probing = Probing(task, self._pixel_features, "pixels")
        self.pixels = self._score(probing)
        self._mean = torch.from_numpy(probing.moments.mean).to(device)
        width = len(self._mean)
        strongest = max(width - min(largest_latent, probing.moments.count - 1), 0), width - 1
        variances, vectors = eigh(probing.moments.scatter(), subset_by_index=strongest, overwrite_a=True)
        kept = vectors[:, variances > WEAKEST_COMPONENT * variances[-1]]
        self._components = torch.from_numpy(kept).flip(1).to(device)

    def probe(self, extract: Extractor, title: str) -> Probe:
        return self._score(Probing(self._task, in_mixed_precision(extract, self._device), title))

    def _score(self, probing: Probing) -> Probe:
        return probing.test(probing.fit(self._settings.regularisation))[0][0]

    def _pixel_features(self, images: Tensor) -> Tensor:
        return pooled([images.to(self._device)], self._settings.max_features)

    def _projected(self, basis: Tensor, images: Tensor) -> Tensor:
        return (self._pixel_features(images) - self._mean) @ basis

    def _pca(self, count: int) -> Probe | None:
        basis = self._components[:, :count].contiguous()
        project = partial(self._projected, basis)  # in float32, or the strong components would drown the weak
        return self._score(Probing(self._task, project, "principal components")) if basis.numel() else None

    def _random(self, width: int) -> Probe:
        basis = torch.randn(len(self._mean), width, generator=torch.Generator().manual_seed(0))
        # Cast once, where autocast would do so for each batch.
        basis = basis.to(self._device, torch.bfloat16 if has_bfloat16(self._device) else torch.float32)
        return self.probe(lambda images: self._projected(basis, images).relu_(), "random features")

    def _convolved(self, width: int, cells: tuple[int, int]) -> Probe:
        """Random filters and a ReLU, averaged over the same cells as the weights, and as many numbers."""
        data, count = self._task.data, max(width // (cells[0] * cells[1]), 1)
        filters = torch.randn(
            count, data.channels, KERNEL, KERNEL, generator=torch.Generator().manual_seed(0)
        )
        # Without a mean, or all of them would answer to brightness.
        filters = (filters - filters.mean(dim=(1, 2, 3), keepdim=True)).to(self._device)

        def convolve(images: Tensor) -> Tensor:
            padded = functional.pad(images, [KERNEL // 2] * 4, mode="replicate")
            answers = functional.conv2d(padded.contiguous(memory_format=torch.channels_last), filters)
            return functional.adaptive_avg_pool2d(answers.relu_(), cells).flatten(1)

        def extract(images: Tensor) -> Tensor:
            images = stretched(images, data.levels).to(self._device)
            small = functional.adaptive_avg_pool2d(images, min(data.size, CONVOLVED_SIDE))
            return in_batches(lambda part: convolve(small[part]), len(small), 32 * count, self._device)

        return self.probe(extract, "random convolutional features")

    def untrained(self, setup: Setup) -> Probe:
        """The model as its training began: with its seed and its initialisation, before any step."""
        data = self._task.data
        model = build_model(setup, data, None).to(self._device)
        with torch.enable_grad():
            initialise(model, setup, data)
        limit = self._settings.max_features
        return self.probe(
            partial(features, model.eval(), what="weights", limit=limit, levels=data.levels),
            "untrained weights",
        )
