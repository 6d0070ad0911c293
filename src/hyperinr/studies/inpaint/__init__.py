"""Inpainting, beside biharmonic interpolation and a masked fit."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from hyperinr.metrics.scores import Scores
from hyperinr.registry import register
from hyperinr.studies.results import Figures, Results
from hyperinr.studies.study import Context, Study

if TYPE_CHECKING:
    from hyperinr.studies.page.page import Page

GIVEN, BIHARMONIC, SMOOTH, FITTED = "known pixels", "biharmonic interpolation", "smooth fill", "masked fit"


class Row(Scores):
    gain: float | None = None
    """dB over biharmonic interpolation, on the same images."""
    margin: float | None = None
    """Half the width of the gain's 95% interval."""


class Trial(BaseModel):
    """One kind of mask."""

    title: str
    label: str
    models: dict[str, Row]
    """Those that were trained for it."""
    baselines: dict[str, Row]


class InpaintResults(Results):
    trials: list[Trial] = []

    def figures(self) -> Figures:
        return {
            name: {
                "psnr": row.psnr,
                "ssim": row.ssim,
                "gain": row.gain,
                "biharmonic_psnr": trial.baselines[BIHARMONIC].psnr,
            }
            for trial in self.trials
            for name, row in trial.models.items()
        }


@register("inpaint")
class Inpaint(Study):
    """Scores inpainting against biharmonic interpolation, on masks like those of each model's training."""

    title, anchor = "Inpainting", "inpainting"
    task = "inpainting"
    results_type = InpaintResults
    headlines = {
        "psnr": "dB on the test images, from only some of their pixels",
        "gain": "dB over biharmonic interpolation of the same pixels",
    }
    baselines = {"biharmonic_psnr": "biharmonic"}

    images: int | None = Field(500, ge=1)
    """Test images to score; null is all."""
    fitted_images: int = Field(4, ge=0)
    """How many of them also get a masked `fit`, which takes seconds for each."""

    def run(self, context: Context) -> InpaintResults:
        from hyperinr.studies.inpaint.measure import measure

        return measure(self, context)

    def report(self, results: InpaintResults, page: "Page") -> None:
        from hyperinr.studies.inpaint.section import write

        write(results, page)
