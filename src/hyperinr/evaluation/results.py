"""What the analysis steps hand to the report. Reading it needs no torch."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

logger = logging.getLogger(__name__)

# Methods are named by their model, or by a phrase with a space, which no model's name has.
TRUE_IMAGE, BICUBIC, LANCZOS = "true image", "bicubic filter", "Lanczos filter"
STUDY = "single-image study"  # stands where a model's name would, in metrics.json and in MLflow

# The inputs of super-resolution, which `degradations` makes.
CLEAN = "clean"
REAL_FILES = {
    "jpeg75": "JPEG, quality 75",
    "jpeg90": "JPEG, quality 90",
    "noise3": "noise of 3/255",
    "box": "box shrinking",
    "bilinear": "bilinear shrinking",
    "lanczos": "Lanczos shrinking",
}
WHOLE_SIDE = 1024  # a larger photo is enlarged and scored in its centre only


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


class Results(BaseModel):
    version: Literal[1] = 1
    notes: list[str] = []
    """Sentences for the report, above all on what was left out and why."""

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            logger.info(sentence)
            self.notes.append(sentence)

    def figures(self) -> dict[str, dict[str, float | None]]:
        """Flat figures by model."""
        raise NotImplementedError

    def metrics(self) -> dict[str, dict[str, float]]:
        return {
            model: {name: round(value, 6) for name, value in figures.items() if value is not None}
            for model, figures in self.figures().items()
        }

    def write(self, folder: Path) -> None:
        (folder / "results.json").write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
        write_json(folder / "metrics.json", self.metrics())

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "results.json").read_bytes())


class ImageResults(Results):
    lpips_backbone: str = "none"
    lpips_images: int = 0


class Reconstruction(BaseModel):
    scores: Scores
    float16_psnr: float | None
    thumbnail: Scores
    pca: Scores | None
    whole: Scores | None = None
    whole_thumbnail: Scores | None = None

    @property
    def baselines(self) -> list[Scores]:
        return [self.thumbnail] if self.pca is None else [self.pca, self.thumbnail]


class EvaluateResults(ImageResults):
    models: dict[str, Reconstruction] = {}
    sample_ranks: list[str] = []
    """Where each sample lies among the test images, such as "median" or "worst"."""
    sample_psnr: dict[str, list[float | None]] = {}
    """By method."""

    def figures(self) -> dict[str, dict[str, float | None]]:
        return {
            name: {
                **row.scores.figures(self.lpips_backbone),
                "latent_size": row.scores.numbers,
                "float16_psnr": row.float16_psnr,
                "thumbnail_psnr": row.thumbnail.psnr,
                "pca_psnr": row.pca.psnr if row.pca else None,
                **(row.whole.figures(self.lpips_backbone, "whole_") if row.whole else {}),
            }
            for name, row in self.models.items()
        }


class Trial(NamedTuple):
    """One test of super-resolution."""

    scale: int
    side: int | None
    """Of the true image, a central crop of a test image; None for the whole test images."""
    input: str = CLEAN
    """Or one of REAL_FILES."""

    @property
    def label(self) -> str:
        return f"x{self.scale}-{self.side}px" if self.side else f"x{self.scale}-whole"


class Enlargement(BaseModel):
    trial: Trial
    bicubic: Scores
    lanczos: Scores
    models: dict[str, Scores]

    def gain(self, scores: Scores) -> float | None:
        ours, theirs = scores.psnr, self.bicubic.psnr
        return None if ours is None or theirs is None else ours - theirs


class SuperresResults(ImageResults):
    luma: bool = False
    enlargements: list[Enlargement] = []

    def figures(self) -> dict[str, dict[str, float | None]]:
        found: dict[str, dict[str, float | None]] = {}
        for row in self.enlargements:
            scale, side, kind = row.trial
            for name, scores in row.models.items():
                figures = found.setdefault(name, {})
                if kind != CLEAN:
                    figures |= {f"real_{kind}_psnr": scores.psnr, f"real_{kind}_gain": row.gain(scores)}
                    continue
                prefix = f"x{scale}_" if side else f"whole_x{scale}_"
                figures |= scores.figures(self.lpips_backbone, prefix)
                figures |= row.bicubic.figures(self.lpips_backbone, f"{prefix}bicubic_")
                figures |= {f"{prefix}lanczos_psnr": row.lanczos.psnr, f"{prefix}gain": row.gain(scores)}
        return found


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_samples(folder: Path, label: str, samples: Mapping[str, np.ndarray]) -> None:
    """A few images by method, each (count, height, width, channels) in [0, 1]."""
    arrays = {method: np.ascontiguousarray(images) for method, images in samples.items()}
    save_file(arrays, folder / f"{label}.safetensors")


def read_samples(folder: Path, label: str) -> dict[str, np.ndarray]:
    return load_file(folder / f"{label}.safetensors")
