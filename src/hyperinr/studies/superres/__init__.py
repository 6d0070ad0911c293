"""Super-resolution against bicubic and Lanczos: by scale, and on inputs like real files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import BaseModel, Field

from hyperinr.metrics.scores import Scores
from hyperinr.registry import register
from hyperinr.studies.results import Figures, ImageResults, capped, difference
from hyperinr.studies.study import Context, Needs, Study

if TYPE_CHECKING:
    from hyperinr.models.architecture import Architecture
    from hyperinr.settings.data import DataSettings
    from hyperinr.studies.page.page import Page

# The inputs of super-resolution: the data's own, or those that `degradations` makes.
CLEAN = "clean"
PAIRS = "real pairs"
REAL_FILES = {
    "jpeg75": "JPEG, quality 75",
    "jpeg90": "JPEG, quality 90",
    "noise3": "noise of 3/255",
    "box": "box shrinking",
    "bilinear": "bilinear shrinking",
    "lanczos": "Lanczos shrinking",
}
WHOLE_SIDE = 1024  # a larger photo is enlarged and scored in its centre only
CROPPED_PHOTO = 400 * 2**20  # bytes, at 24 megapixels: the settings do not tell a photo's size


class Trial(NamedTuple):
    """One test of super-resolution."""

    scale: int
    side: int | None
    """Of the true image, a central crop of a test image; None for the whole test images."""
    input: str = CLEAN
    """Or PAIRS, or one of REAL_FILES."""

    @property
    def is_main(self) -> bool:
        return self.input not in REAL_FILES

    @property
    def label(self) -> str:
        return f"x{self.scale}-{self.side}px" if self.side else f"x{self.scale}-whole"


class Enlargement(BaseModel):
    trial: Trial
    bicubic: Scores
    lanczos: Scores
    models: dict[str, Scores]
    samples: dict[str, dict[str, float | None]] = {}
    """The PSNR of the images that are shown, by a word for their rank and by method."""

    @property
    def scores(self) -> list[Scores]:
        return [*self.models.values(), self.bicubic, self.lanczos]

    def gain(self, scores: Scores) -> float | None:
        return difference(capped(scores.psnr), capped(self.bicubic.psnr))


class SuperresResults(ImageResults):
    luma: bool = False
    enlargements: list[Enlargement] = []

    def figures(self) -> Figures:
        found: Figures = {}
        for row in self.enlargements:
            scale, side, kind = row.trial
            for name, scores in row.models.items():
                figures = found.setdefault(name, self.duel_figures(name))
                if not row.trial.is_main:
                    figures |= {f"real_{kind}_psnr": scores.psnr, f"real_{kind}_gain": row.gain(scores)}
                    continue
                prefix = f"x{scale}_" if side else f"whole_x{scale}_"
                figures |= scores.figures(self.lpips_backbone, prefix)
                figures |= row.bicubic.figures(self.lpips_backbone, f"{prefix}bicubic_")
                figures |= {f"{prefix}lanczos_psnr": row.lanczos.psnr, f"{prefix}gain": row.gain(scores)}
        return found


@register("superres")
class Superres(Study):
    """Scores super-resolution against bicubic and Lanczos."""

    title, anchor = "Super-resolution", "super-resolution"
    task = "super_resolution"
    uses_lpips = True
    results_type = SuperresResults
    headlines = {
        "x*_gain": "dB over bicubic at that scale, on the test images",
        "x*_over_start": "dB that fine-tuning gained, on whole test images",
        "x*_over_champion": "the same over the champion that it challenged",
    }

    scales: list[Annotated[int, Field(ge=2, le=32)]] | None = Field(None, min_length=1)
    """Enlargements to test, unless the data are pairs; null is the trained ones and twice the largest."""
    images: int | None = Field(None, ge=1)
    """Test images to score; null is all."""
    lpips_images: int | None = Field(64, ge=1)
    """How many of them LPIPS sees; null is all."""
    real_file_images: int = Field(64, ge=0)
    """How many also become JPEGs and the like, if the data keep no whole images; 0 skips those rows."""
    luma: bool = False
    """Score luma alone, less a border as wide as the scale, as is the custom for Set5 and Set14."""

    def run(self, context: Context) -> SuperresResults:
        from hyperinr.studies.superres.measure import measure

        return measure(self, context)

    def report(self, results: SuperresResults, page: "Page") -> None:
        from hyperinr.studies.superres.section import write

        write(results, page)

    def needs(self, data: "DataSettings", models: Sequence["Architecture"]) -> Needs:
        has_photos = data.source == "folder" and data.mode == "patches" and data.whole_images > 0
        return Needs(arrays=has_photos * CROPPED_PHOTO)
