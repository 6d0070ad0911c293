"""What refining the generated weights gains, against steps and seconds."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from hyperinr.metrics.intervals import Capped, estimate
from hyperinr.registry import register
from hyperinr.studies.results import Figures, Results, capped, difference, verdict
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
    last: list[float] = []
    """Each image's PSNR at the end."""
    exact_steps: list[int | None] = []
    """For each image, the first step at the cap."""

    @property
    def final(self) -> float:
        steps = [step for step in self.exact_steps if step is not None]
        is_exact = len(steps) == len(self.exact_steps)
        return Capped(self.psnr[-1], max(steps) if is_exact else None) if steps else self.psnr[-1]

    def ranks(self) -> list[tuple[float, float]]:
        """To compare each image with another run's: a higher PSNR wins, and at the cap fewer steps."""
        return [(psnr, -(step or 0)) for psnr, step in zip(self.last, self.exact_steps, strict=True)]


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
    timed_adam: Curve
    """Adam from generated weights on those, until it has had the default method's time."""

    def curve(self, method: str = "preconditioned", start: Start = "generated") -> Curve:
        return next(curve for curve in self.curves if (curve.method, curve.start) == (method, start))

    @property
    def gain_over_adam(self) -> float | None:
        """At equal time."""
        return difference(self.curve().final, self.timed_adam.final)

    @property
    def gain_over_base(self) -> float | None:
        """Of generated over base weights, both refined, with its interval over the images."""
        ours, base = self.curve(), self.curve(start="base")
        if difference(ours.final, base.final) is None:
            return None
        return estimate([one - other for one, other in zip(ours.last, base.last, strict=True)])

    @property
    def wins_over_base(self) -> tuple[int, int]:
        """The images on which generated weights end better, and worse."""
        pairs = list(zip(self.curve().ranks(), self.curve(start="base").ranks(), strict=True))
        return sum(ours > base for ours, base in pairs), sum(ours < base for ours, base in pairs)

    @property
    def verdict_over_base(self) -> str:
        """By the gain's interval. At the cap there is no gain, so a sign test decides."""
        from scipy.special import bdtr

        if self.gain_over_base is not None:
            return verdict(self.gain_over_base)
        wins, losses = self.wins_over_base
        if 2 * bdtr(min(wins, losses), wins + losses, 0.5) >= 0.05:
            return verdict(None)
        return "better" if wins > losses else "worse"


class RefineResults(Results):
    images: int = 0
    compared_images: int = 0
    models: dict[str, Refinement] = {}

    def figures(self) -> Figures:
        """Those that depend on the clock have names that end in "seconds"."""
        return {
            name: {
                "start_psnr": row.psnr[0],
                "psnr": row.final,
                "exact_steps": getattr(row.final, "steps", None),
                "between_start_psnr": row.between.before,
                "between_psnr": capped(row.between.after),
                "between_bicubic_psnr": row.between.bicubic,
                "weights": row.weights,
                "seconds": row.seconds[-1],
                "compared_psnr": row.curve().final,
                "adam_psnr_at_equal_seconds": row.timed_adam.final,
                "gain_over_adam_at_equal_seconds": row.gain_over_adam,
                "adam_psnr_at_equal_steps": row.curve("adam").final,
                "base_psnr": row.curve(start="base").final,
                "gain_over_base": row.gain_over_base,
                "gain_over_base_margin": getattr(row.gain_over_base, "margin", None),
            }
            for name, row in self.models.items()
        }


@register("refine")
class Refine(Study):
    """Refines the generated weights, beside Adam and other starts."""

    title, anchor = "Refinement", "refinement"
    results_type = RefineResults
    headlines = {
        "psnr": "dB on a few test images, after their weights were fitted to them; 100 is exact",
        "between_psnr": "the same between the fitted pixels",
    }

    steps: int = Field(50, ge=1, le=100_000)
    """Steps of refinement for each image."""
    images: int = Field(8, ge=1)
    """Test images to refine."""
    compared_images: int = Field(8, ge=1)
    """How many of them are also refined with Adam and from other starts, at about 20 times the cost."""

    def run(self, context: Context) -> RefineResults:
        from hyperinr.studies.refine.measure import measure

        return measure(self, context)

    def report(self, results: RefineResults, page: "Page") -> None:
        from hyperinr.studies.refine.section import write

        write(results, page)
