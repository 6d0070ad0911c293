"""A method's mean scores. Reading them needs no torch."""

import math
from collections.abc import Iterable

from pydantic import BaseModel

MAX_PSNR = 100.0
# Methods are named by their model, or by a phrase with a space, which no model's name has.
TRUE_IMAGE, BICUBIC, LANCZOS = "true image", "bicubic filter", "Lanczos filter"


class Scores(BaseModel):
    """Means over images; None where a figure was not measured."""

    method: str
    images: int
    psnr: float | None
    ssim: float | None
    lpips: float | None = None
    numbers: int | None = None
    """Kept for each image."""

    def figures(self, lpips_backbone: str, prefix: str = "") -> dict[str, float | None]:
        named = {"psnr": self.psnr, "ssim": self.ssim, f"lpips_{lpips_backbone}": self.lpips}
        return {prefix + name: value for name, value in named.items()}


def mean_of_measured(values: Iterable[float | None]) -> float | None:
    return mean_or_none([value for value in values if value is not None])


def mean_or_none(values: list[float]) -> float | None:
    """None when there is no value, or one that is not a number."""
    mean = math.fsum(values) / len(values) if values else math.nan
    return mean if math.isfinite(mean) else None
