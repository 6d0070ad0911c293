"""Scoring super-resolution against bicubic and Lanczos: the rules that the step and the benchmark share."""

import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import partial

import numpy as np
from torch import Tensor

from hyperinr.data.degradations import KERNELS, Degradation, resample
from hyperinr.errors import UsageError
from hyperinr.io.images.levels import FULL_RANGE, Levels
from hyperinr.io.images.resizing import resize
from hyperinr.metrics.lpips import Lpips
from hyperinr.metrics.scores import BICUBIC, LANCZOS
from hyperinr.metrics.scoring import Comparison, compare
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.pictures import render_like
from hyperinr.studies.superres import CLEAN

DEGRADATIONS = {
    CLEAN: Degradation(),
    "jpeg75": Degradation(jpeg=75),
    "jpeg90": Degradation(jpeg=90),
    "noise3": Degradation(noise=3),
    **{kernel: Degradation(kernel) for kernel in KERNELS[1:]},
}

Size = tuple[int, int]
Scales = tuple[int | Fraction, int | Fraction]
"""Down and across."""


def score_enlargement(
    truths: Iterable[Tensor],
    models: Mapping[str, Hypernetwork],
    scales: Scales,
    degradation: str = CLEAN,
    *,
    levels: Levels = FULL_RANGE,
    are_patches: bool = False,
    luma: bool = False,
    lpips: Lpips | None = None,
    lpips_images: int = 0,
) -> Comparison:
    """Shrink each batch of `truths`, and score its enlargements as files of these `levels` would hold them.

    Patches share the levels. A model measures those of a whole image, as it does for any file.
    `luma` is the custom of Set5 and Set14: luma alone, less a border as wide as the scale.
    """
    random = np.random.default_rng(0)

    def pairs() -> Iterator[tuple[Tensor, Tensor]]:
        for images in truths:
            truth = _divisible(images, scales)
            yield DEGRADATIONS[degradation](truth, _scaled(truth, scales, -1), random, levels), truth

    def enlarge(name: str, small: Tensor) -> Tensor:
        size = _scaled(small, scales, 1)
        if name == LANCZOS:
            return resample(small, size, "lanczos", levels.depth)
        if name == BICUBIC:
            return levels.quantize(resize(small, size))
        field = models[name](small, levels if are_patches else None)
        return levels.quantize(render_like(field, small, size))

    methods = {name: partial(enlarge, name) for name in [*models, BICUBIC, LANCZOS]}
    border = math.ceil(max(scales)) if luma else 0
    return compare(pairs(), methods, lpips, lpips_images, luma=luma, border=border)


def _divisible(images: Tensor, scales: Scales) -> Tensor:
    """Less the last rows and columns, so that the scale is exact."""
    sides = zip(images.shape[2:], scales, strict=True)
    height, width = (side - side % scale.numerator for side, scale in sides)
    if not height or not width:
        raise UsageError(f"A {images.shape[3]}x{images.shape[2]} image is too small for this scale.")
    return images[..., :height, :width]


def _scaled(images: Tensor, scales: Scales, power: int) -> Size:
    sides = zip(images.shape[2:], scales, strict=True)
    height, width = (int(side * Fraction(scale) ** power) for side, scale in sides)
    return height, width
