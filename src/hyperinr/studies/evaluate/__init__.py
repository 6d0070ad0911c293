"""One-pass reconstruction, beside PCA and a thumbnail of the same size."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from hyperinr.metrics.scores import Scores
from hyperinr.registry import register
from hyperinr.studies.results import Figures, ImageResults, capped
from hyperinr.studies.study import Context, Needs, Study

if TYPE_CHECKING:
    from hyperinr.models.architecture import Architecture
    from hyperinr.settings.data import DataSettings
    from hyperinr.studies.page.page import Page

PCA_MAX_COMPONENTS = 3072
PCA_WIDTH = 4096  # images with more values than this are first cut down to their strongest frequencies
WHOLE_PHOTO = 2000 * 2**20  # bytes, at 24 megapixels: the settings do not tell a photo's size


class Reconstruction(BaseModel):
    scores: Scores
    float16_psnr: float | None
    thumbnail: Scores
    pca: Scores | None
    whole: Scores | None = None
    whole_thumbnail: Scores | None = None

    @property
    def pca_psnr(self) -> float | None:
        """None unless PCA keeps as many numbers: with few training images it has too few components."""
        return capped(self.pca.psnr) if self.pca and self.pca.numbers == self.scores.numbers else None

    @property
    def baselines(self) -> list[Scores]:
        return [self.thumbnail] if self.pca is None else [self.pca, self.thumbnail]


class EvaluateResults(ImageResults):
    models: dict[str, Reconstruction] = {}
    sample_ranks: list[str] = []
    """Where each sample lies among the test images, such as "median" or "worst"."""
    sample_psnr: dict[str, list[float | None]] = {}
    """By method."""

    def figures(self) -> Figures:
        return {
            name: {
                **row.scores.figures(self.lpips_backbone),
                "psnr": capped(row.scores.psnr),
                "latent_size": row.scores.numbers,
                "float16_psnr": row.float16_psnr,
                "thumbnail_psnr": row.thumbnail.psnr,
                "pca_psnr": row.pca_psnr,
                **(row.whole.figures(self.lpips_backbone, "whole_") if row.whole else {}),
                **self.duel_figures(name),
            }
            for name, row in self.models.items()
        }


@register("evaluate")
class Evaluate(Study):
    """Scores one-pass reconstruction, beside PCA and a thumbnail of the same size."""

    title, anchor = "Reconstruction in one pass", "reconstruction"
    uses_lpips = True
    results_type = EvaluateResults
    headlines = {
        "psnr": "dB on the test images, in one pass",
        "pca_psnr": "its baseline: PCA that keeps as many numbers",
        "over_start": "dB that fine-tuning gained, on whole test images",
        "over_champion": "the same over the champion that it challenged",
    }
    baselines = {"pca_psnr": "PCA"}
    sweep_axes = {"latent": ("latent_size", "numbers in an image's latent")}

    images: int | None = Field(None, ge=1)
    """Test images to score; null is all."""
    lpips_images: int | None = Field(64, ge=1)
    """How many of them LPIPS sees, as it costs far more than the models do; null is all."""

    def run(self, context: Context) -> EvaluateResults:
        from hyperinr.studies.evaluate.measure import measure

        return measure(self, context)

    def report(self, results: EvaluateResults, page: "Page") -> None:
        from hyperinr.studies.evaluate.section import write

        write(results, page)

    def needs(self, data: "DataSettings", models: Sequence["Architecture"]) -> Needs:
        has_photos = data.source == "folder" and data.mode == "patches" and data.whole_images > 0
        sizes = [has_photos * WHOLE_PHOTO]
        for model in models:
            own = model.settings.model_dump()
            across = math.ceil(data.size / own.get("patch", data.size))
            if (latent := own.get("latent", 0) * across**2) <= PCA_MAX_COMPONENTS:
                width = min(3 * data.size**2, max(PCA_WIDTH, 4 * latent))
                sizes.append(24 * width**2)  # PCA's covariance and its eigenvectors
        return Needs(arrays=max(sizes))
