"""What a study hands to the report and to MLflow. Reading it needs no torch."""

import json
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, TypeGuard

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

from hyperinr.errors import HyperinrError
from hyperinr.metrics.intervals import Capped, Estimate
from hyperinr.metrics.scores import MAX_PSNR, Scores

if TYPE_CHECKING:
    from hyperinr.metrics.lpips import Lpips
    from hyperinr.metrics.scoring import Comparison
    from hyperinr.studies.study import Context

logger = logging.getLogger(__name__)

Figures = dict[str, dict[str, float | None]]
"""By model or method, then by name. None is a figure that was not measured."""


class Results(BaseModel):
    version: Literal[1] = 1
    skipped: bool = False
    """Then there are only notes."""
    notes: list[str] = []
    """Sentences for the report, above all on what was left out and why."""

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            logger.info(sentence)
            self.notes.append(sentence)

    def figures(self) -> Figures:
        return {}

    def metrics(self) -> dict[str, dict[str, float]]:
        return {
            model: {name: round(value, 6) for name, value in figures.items() if _is_number(value)}
            for model, figures in self.figures().items()
        }

    def write(self, folder: Path) -> None:
        (folder / "results.json").write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
        write_json(folder / "metrics.json", self.metrics())

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "results.json").read_bytes())


class PlainResults(Results):
    """Those of a study whose `run` gives only figures."""

    rows: Figures = {}

    def figures(self) -> Figures:
        return self.rows


class Duel(BaseModel):
    """A fine-tuned model and a rival, on the same test images."""

    role: str
    """The rival's: start or champion."""
    scale: int
    model: Scores
    rival: Scores
    gain: float | None
    """In dB, a mean over the files."""
    margin: float | None
    """Of its 95% interval; None with one file."""
    files: int
    wins: int
    are_patches: bool

    @property
    def estimate(self) -> float | None:
        return self.gain if self.gain is None or self.margin is None else Estimate(self.gain, self.margin)


class ImageResults(Results):
    lpips_backbone: str = "none"
    lpips_images: int = 0
    duels: list[Duel] = []

    def duel_figures(self, name: str) -> dict[str, float | None]:
        return {
            f"x{duel.scale}_" * (duel.scale > 1) + f"over_{duel.role}{suffix}": value
            for duel in self.duels
            if duel.model.method == name
            for suffix, value in [("", duel.gain), ("_margin", duel.margin)]
        }

    def load_lpips(self, context: "Context", images: int) -> "Lpips | None":
        """LPIPS for so many images. Its use is recorded, or why there is none."""
        from hyperinr.metrics.lpips import load_lpips

        settings = context.lpips
        try:
            lpips = load_lpips(settings, context.device)
        except HyperinrError as error:
            if settings.weights and settings.backbone != "none":  # or the pipeline would cache the gap
                raise
            self.note(f"LPIPS was not measured: {error}")
            return None
        self.lpips_backbone, self.lpips_images = settings.backbone, images
        return lpips

    def note_if_exact(self, comparison: "Comparison") -> None:
        if any(psnr >= MAX_PSNR for values in comparison.values.values() for psnr in values["psnr"]):
            self.note(
                "Some images are exact for some method. They count as 100 dB, which distorts the gains."
            )

    def note_if_too_small(self, side: int, lpips: "Lpips | None") -> None:
        from hyperinr.metrics.pixels import SSIM_WINDOW

        if side < SSIM_WINDOW:
            self.note(f"SSIM was not measured on images under {SSIM_WINDOW} px, the size of its window.")
        if lpips and side < lpips.trunk.smallest_side:
            self.note(
                f"LPIPS was not measured on images under {lpips.trunk.smallest_side} px, "
                f"which are too small for {lpips.trunk.title}."
            )


def capped(psnr: float | None) -> float | None:
    """Marked as exact if it is at the cap."""
    return Capped(psnr, 0) if psnr is not None and psnr >= MAX_PSNR else psnr


def difference(ours: float | None, theirs: float | None) -> float | None:
    """None if either was not measured, or is a PSNR at the cap."""
    if ours is None or theirs is None or isinstance(ours, Capped) or isinstance(theirs, Capped):
        return None
    return ours - theirs


def verdict(gain: float | None) -> str:
    """What a gain's interval says."""
    if gain and not isinstance(gain, Estimate):
        return "too few images to tell"
    if not gain or abs(gain) <= getattr(gain, "margin", 0):
        return "no clear difference"
    return "better" if gain > 0 else "worse"


def _is_number(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_samples(folder: Path, label: str, samples: Mapping[str, np.ndarray]) -> None:
    """A few images by method, each (count, height, width, channels) in [0, 1]."""
    arrays = {method: np.ascontiguousarray(images) for method, images in samples.items()}
    save_file(arrays, folder / f"{label}.safetensors")


def read_samples(folder: Path, label: str) -> dict[str, np.ndarray]:
    return load_file(folder / f"{label}.safetensors")
