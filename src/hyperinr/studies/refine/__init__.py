"""What refining the generated weights gains, against steps and seconds."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from hyperinr.registry import register
from hyperinr.studies.results import Figures, Results
from hyperinr.studies.study import Context, Study

if TYPE_CHECKING:
    from hyperinr.studies.page.page import Page

Start = Literal["generated", "base", "scratch"]
"""The hypernetwork's weights for the image, its base weights alone, or untrained weights."""


class BetweenPixels(BaseModel):
    """PSNR against the true image of a field that saw it at half size."""

    before: float
    after: float
    bicubic: float


class Progress(BaseModel):
    """Means over images, from step 0."""

    psnr: list[float]
    """On the fitted pixels."""
    seconds: list[float]
    """A batch's time, divided by its images."""

    def seconds_to(self, psnr: float) -> float | None:
        """When the mean first reached `psnr`, or None if it never did."""
        return next(
            (time for time, value in zip(self.seconds, self.psnr, strict=True) if value >= psnr), None
        )


class Curve(Progress):
    method: Literal["preconditioned", "adam"]
    start: Start
    rate: float | None = None
    """Adam's best rate from this start, on validation images."""


class Refinement(Progress):
    """The default method from generated weights, on all the images."""

    weights: int
    between: BetweenPixels
    curves: list[Curve]
    """Each method from each start, on the first `compared_images`."""

    def curve(self, method: str, start: Start = "generated") -> Curve:
        return next(curve for curve in self.curves if (curve.method, curve.start) == (method, start))

    @property
    def gain_over_adam(self) -> float:
        return self.curve("preconditioned").psnr[-1] - self.curve("adam").psnr[-1]

    @property
    def speed_over_adam(self) -> float | None:
        """How many times sooner Adam's last PSNR is reached; None if never, or if Adam gained nothing."""
        adam = self.curve("adam")
        seconds = self.curve("preconditioned").seconds_to(adam.psnr[-1])
        return adam.seconds[-1] / seconds if seconds else None


class RefineResults(Results):
    images: int = 0
    compared_images: int = 0
    models: dict[str, Refinement] = Field(default_factory=dict)

    def figures(self) -> Figures:
        return {
            name: {
                "start_psnr": row.psnr[0],
                "psnr": row.psnr[-1],
                "gain_over_adam": row.gain_over_adam,
                "adam_seconds": row.curve("adam").seconds[-1],
                "to_adam_seconds": row.curve("preconditioned").seconds_to(row.curve("adam").psnr[-1]),
                "between_start_psnr": row.between.before,
                "between_psnr": row.between.after,
                "weights": row.weights,
                "seconds": row.seconds[-1],
            }
            for name, row in self.models.items()
        }


@register("refine")
class Refine(Study):
    """Refines the generated weights, beside Adam and other starts."""

    title, anchor = "Refinement", "refinement"
    results_type = RefineResults
    headlines = {"psnr": "dB on a few test images, after their weights were fitted to them"}

    steps: int = Field(50, ge=1, le=100_000)
    """Steps of refinement for each image."""
    images: int = Field(8, ge=1)
    """Test images to refine."""
    compared_images: int = Field(2, ge=1)
    """How many of them are also refined with Adam and from other starts, at about 15 times the cost."""

    def run(self, context: Context) -> RefineResults:
        from hyperinr.studies.refine.measure import measure

        return measure(self, context)

    def report(self, results: RefineResults, page: "Page") -> None:
        from hyperinr.studies.refine.section import write

        write(results, page)
