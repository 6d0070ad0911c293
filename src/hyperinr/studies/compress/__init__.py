"""Rate against quality, beside JPEG, WebP and AVIF."""

from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, Field

from hyperinr.registry import register
from hyperinr.studies.results import Figures, Results
from hyperinr.studies.study import Context, Study

if TYPE_CHECKING:
    from hyperinr.studies.page.page import Page

CLASSIC = "JPEG", "WebP", "AVIF"


class Curve(BaseModel):
    """Means over the images, at each quality."""

    bits_per_pixel: list[float]
    psnr: list[float]
    ssim: list[float | None]
    bd_rates: dict[str, float | None] = {}
    """In percent, against each baseline."""


class CompressResults(Results):
    images: int = 0
    are_whole: bool = False
    models: dict[str, Curve] = {}
    baselines: dict[str, Curve] = {}

    def figures(self) -> Figures:
        return {
            name: {f"bd_rate_{other.lower()}": rate for other, rate in curve.bd_rates.items()}
            for name, curve in self.models.items()
        }


@register("compress")
class Compress(Study):
    """Scores codecs beside JPEG, WebP and AVIF, by whole files of the same images."""

    title, anchor = "Compression", "compression"
    task = "compression"
    results_type = CompressResults
    headlines = {
        "bd_rate_avif": "percent more bits than AVIF at equal PSNR; lower is better",
        "bd_rate_jpeg": "percent more bits than JPEG at equal PSNR",
    }

    images: int | None = Field(100, ge=1)
    """Test images to score; null is all. They are whole ones where the data keep some."""
    qualities: list[Annotated[float, Field(ge=1, le=100)]] = Field([1, 20, 40, 60, 80, 100], min_length=2)
    """The points of a model's curve."""

    def run(self, context: Context) -> CompressResults:
        from hyperinr.studies.compress.measure import measure

        return measure(self, context)

    def report(self, results: CompressResults, page: "Page") -> None:
        from hyperinr.studies.compress.section import write

        write(results, page)
