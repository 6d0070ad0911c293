"""The inputs and the methods of a trial of super-resolution."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import numpy as np
from torch import Tensor

from hyperinr.data.degradations import DEGRADATIONS, resample
from hyperinr.io.images.levels import FULL_RANGE, Levels
from hyperinr.io.images.resizing import resize
from hyperinr.metrics.scores import BICUBIC, LANCZOS
from hyperinr.metrics.scoring import Method
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.studies.superres import CLEAN


def shrunken(
    truths: Iterable[Tensor], scale: int, degradation: str = CLEAN, levels: Levels = FULL_RANGE
) -> Iterator[tuple[Tensor, Tensor]]:
    """Each batch as files of these `levels` would hold it, and its truth, cropped to an exact scale."""
    random = np.random.default_rng(0)
    for images in truths:
        height, width = (side // scale for side in images.shape[2:])
        truth = images[..., : height * scale, : width * scale]
        yield DEGRADATIONS[degradation](truth, (height, width), random, levels), truth


def enlargers(
    models: Mapping[str, Hypernetwork], scale: int, levels: Levels = FULL_RANGE, *, are_patches: bool = False
) -> dict[str, Method]:
    """The models and both baselines, each rounding its result as a file would.

    Patches share the levels. A model measures those of a whole image, as it does for any file.
    """

    def enlarge(name: str, small: Tensor) -> Tensor:
        size = scale * small.shape[2], scale * small.shape[3]
        if name == LANCZOS:
            return resample(small, size, "lanczos", levels.depth)
        if name == BICUBIC:
            return levels.quantize(resize(small, size))
        field = models[name](small, levels if are_patches else None)
        return levels.quantize(render_like(field, small, size))

    return {name: partial(enlarge, name) for name in [*models, BICUBIC, LANCZOS]}
