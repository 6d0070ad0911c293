"""Features that need no trained model, to set the probe of generated weights against."""

from functools import cache, partial

import torch
from scipy.linalg import eigh
from torch import Tensor

from hyperinr.models.architecture import Architecture
from hyperinr.models.vectors import features, pooled
from hyperinr.studies.probe import LinearProbe, Probe
from hyperinr.studies.probe.classifier import Extractor, Probing, Task

WEAKEST_COMPONENT = 1e-6  # as a share of the first's variance; weaker ones are float32's rounding


class Controls:
    """Each is computed once, however many models it stands beside."""

    def __init__(self, task: Task, settings: LinearProbe, largest_latent: int, device: torch.device) -> None:
        self._task, self._settings, self._device = task, settings, device
        self.pca, self.random, self.untrained = cache(self._pca), cache(self._random), cache(self._untrained)

        probing = Probing(task, self._pixel_features, "pixels")
        self.pixels = self._score(probing)
        self._mean = torch.from_numpy(probing.moments.mean).to(device)
        width = len(self._mean)
        strongest = max(width - min(largest_latent, probing.moments.count - 1), 0), width - 1
        variances, vectors = eigh(probing.moments.scatter(), subset_by_index=strongest, overwrite_a=True)
        kept = vectors[:, variances > WEAKEST_COMPONENT * variances[-1]]
        self._components = torch.from_numpy(kept).flip(1).to(device)

    def probe(self, extract: Extractor, title: str) -> Probe:
        return self._score(Probing(self._task, extract, title))

    def _score(self, probing: Probing) -> Probe:
        return probing.test(probing.fit(self._settings.regularisation))[0][0]

    def _pixel_features(self, images: Tensor) -> Tensor:
        return pooled([images.to(self._device)], self._settings.max_features)

    def _projected(self, basis: Tensor, images: Tensor) -> Tensor:
        return (self._pixel_features(images) - self._mean) @ basis

    def _pca(self, count: int) -> Probe | None:
        basis = self._components[:, :count].contiguous()
        return self.probe(partial(self._projected, basis), "principal components") if basis.numel() else None

    def _random(self, width: int) -> Probe:
        basis = torch.randn(len(self._mean), width, generator=torch.Generator().manual_seed(0))
        basis = basis.to(self._device)
        return self.probe(lambda images: self._projected(basis, images).relu_(), "random features")

    def _untrained(self, architecture: Architecture) -> Probe:
        data = self._task.data
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model = architecture.build(data.channels, (data.size, data.size), data.levels)
        model = model.to(self._device).eval()
        extract = partial(
            features, model, what="weights", limit=self._settings.max_features, levels=data.levels
        )
        return self.probe(extract, "untrained weights")
