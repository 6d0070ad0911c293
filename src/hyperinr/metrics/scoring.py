"""Scoring several methods on the same images, in one pass over them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hyperinr.metrics.lpips import Lpips
from hyperinr.metrics.pixels import clamped, psnr, scored_part, ssim
from hyperinr.metrics.scores import TRUE_IMAGE, Scores, mean_or_none

Method = Callable[[Tensor], Tensor]
METRICS = ("psnr", "ssim", "lpips")
SAMPLES = 6
SAMPLE_SIDE = 192


@dataclass
class Comparison:
    values: dict[str, dict[str, list[float]]]
    """By method and metric, a value for each of the first images."""
    samples: dict[str, np.ndarray] = field(default_factory=dict)

    def scores(self, method: str, numbers: int | None = None) -> Scores:
        values = self.values[method]
        means = {metric: mean_or_none(values[metric]) for metric in METRICS}
        return Scores(method=method, images=len(values["psnr"]), numbers=numbers, **means)

    def per_image(self, names: Sequence[str]) -> Iterator[list[str | float | None]]:
        """Rows of method, image name and the METRICS."""
        for method, values in self.values.items():
            for index in range(len(values["psnr"])):
                figures = (mean_or_none(values[metric][index : index + 1]) for metric in METRICS)
                yield [method, names[index], *figures]

    def keep_samples(self, method: str, images: Tensor) -> None:
        kept = list(self.samples.get(method, ()))
        new = clamped(centre(images[: SAMPLES - len(kept)], SAMPLE_SIDE)).permute(0, 2, 3, 1).cpu().numpy()
        if len(new):
            height, width = np.min(
                [image.shape[:2] for image in [*kept, *new]], axis=0
            )  # whole photos differ
            self.samples[method] = np.stack([image[:height, :width] for image in [*kept, *new]])


@torch.no_grad()
def compare(
    pairs: Iterable[tuple[Tensor, Tensor]],
    methods: Mapping[str, Method],
    lpips: Lpips | None = None,
    lpips_images: int = 0,
    *,
    luma: bool = False,
    border: int = 0,
) -> Comparison:
    """`pairs` are batches of what the methods are given, and the truth, which they never see.

    No metric sees the `border`. LPIPS sees colour, whatever `luma` says.
    """
    inner, scored = partial(scored_part, border=border), partial(scored_part, luma=luma, border=border)
    comparison = Comparison({name: defaultdict(list) for name in methods})
    for given, truth in pairs:
        perceived = min(lpips_images, len(truth))
        distance = lpips.against(inner(truth[:perceived])) if lpips and perceived else None
        lpips_images -= perceived
        comparison.keep_samples(TRUE_IMAGE, truth)
        expected = scored(truth)
        for name, method in methods.items():
            result, values = method(given), comparison.values[name]
            found = scored(result)
            values["psnr"] += psnr(found, expected).tolist()
            values["ssim"] += ssim(found, expected).tolist()
            values["lpips"] += distance(inner(result[:perceived])).tolist() if distance else []
            comparison.keep_samples(name, result)
    return comparison


def centre(images: Tensor, side: int) -> Tensor:
    """The central `side` pixels each way, or all that there are."""
    top, left = (max(length - side, 0) // 2 for length in images.shape[-2:])
    return images[..., top : top + side, left : left + side]
