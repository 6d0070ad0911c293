"""The single-image study: backbones of one size under full-batch Adam, beside `hyperinr fit`.

Its samples are two sets for `read_samples`, keyed by TRUE_IMAGE and the methods, each (1, size, size, 1):
PICTURES holds each method's last step, and EDGES their Sobel magnitudes on one scale.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field, field_validator

from hyperinr.registry import register
from hyperinr.studies.results import Figures, Results
from hyperinr.studies.study import Context, Needs, Study

if TYPE_CHECKING:
    from hyperinr.models.architecture import Architecture
    from hyperinr.settings.data import DataSettings
    from hyperinr.studies.page.page import Page

PICTURES, EDGES = "fits", "sobel"
LATTICE = "lattice network"  # that of `hyperinr fit`, which has its own frequencies, depth and width
DEFAULT_FIT, LATTICE_WITH_ADAM = f"{LATTICE}, SOAP", f"{LATTICE}, Adam"
# The backbone, and whether its Fourier matrix is trained.
ADAM_METHODS = {
    "SIREN": ("siren", False),
    "Fourier": ("fourier", False),
    "FFSiren": ("ffsiren", False),
    "ReLU": ("relu", False),
    "FFSiren, trained matrix": ("ffsiren", True),
    "Fourier, trained matrix": ("fourier", True),
}
LATTICE_METHODS = {LATTICE_WITH_ADAM: "adam", DEFAULT_FIT: "soap"}
METHODS = [*ADAM_METHODS, *LATTICE_METHODS]


class FitScores(BaseModel):
    """On the fitted pixels."""

    step: int
    psnr: float
    mse: float
    sobel_mse: float
    """Mean squared error of the two Sobel gradients, in grey levels (0 to 1) a pixel."""


class UnseenScores(BaseModel):
    """PSNR where a fit saw no pixel."""

    held_out: float
    """A second fit sees every other row and column, and is scored on the other three quarters."""
    enlarged: float
    """A render at twice the size, against the true image of that size."""


class Curve(BaseModel):
    steps: list[int]
    seconds: list[float]
    psnr: list[float]


class FitRow(BaseModel):
    parameters: int
    """With the Fourier matrix."""
    last: FitScores
    best: FitScores
    unseen: UnseenScores
    """Of the best step."""
    curve: Curve
    matrix_change: float | None = None
    """How far a trained Fourier matrix moved, as a share of its size."""


class FitResults(Results):
    image: str = "camera"
    size: int
    steps: int
    learning_rate: float
    device: str
    crops: list[tuple[int, int, int, int]]
    """The x, y, width and height of the parts worth zooming into."""
    bicubic: UnseenScores
    methods: dict[str, FitRow] = {}

    def figures(self) -> Figures:
        """Keyed by method, not by a trained model."""
        setup = self.model_dump(include={"size", "steps", "learning_rate"})
        return {"setup": setup, "bicubic": {f"{name}_psnr": value for name, value in self.bicubic}} | {
            name: {
                "psnr": row.last.psnr,
                "sobel_rmse": row.last.sobel_mse**0.5,  # metrics keep six decimals, too few for a square
                "best_psnr": row.best.psnr,
                "best_step": row.best.step,
                "held_out_psnr": row.unseen.held_out,
                "enlarged_psnr": row.unseen.enlarged,
                "matrix_change": row.matrix_change,
                "parameters": row.parameters,
                "seconds": row.curve.seconds[-1],
            }
            for name, row in self.methods.items()
        }


@register("fit")
class SingleImage(Study):
    """Fits one image with each backbone and no hypernetwork."""

    title, anchor = "Fitting one image", "single-image"
    needs_models = False
    results_type = FitResults
    headlines = {
        "best_psnr": "dB on the fitted pixels, at the best step",
        "held_out_psnr": "dB on pixels that a second fit did not see",
    }
    summary = (
        "Each backbone fitted to one image, with no hypernetwork. `METHOD/psnr` is in dB on the fitted "
        "pixels, and `METHOD/held_out_psnr` on pixels that the fit did not see."
    )

    image: Literal["camera", "astronaut", "brick", "immunohistochemistry"] = "camera"
    """One of scikit-image's, in grey. Choose the frequencies on another than the one that you report."""
    size: int = Field(48, ge=16, le=256, multiple_of=2)
    """The image is shrunk to this side, bilinearly as in SIREN's own code."""
    methods: list[str] = Field(METHODS, min_length=1)
    """The rows of its table."""
    width: int = Field(48, ge=4, le=1024)
    """Units in each hidden layer. Every backbone then has about four times its square in parameters."""
    steps: int = Field(200, ge=1, le=100_000)
    """Full-batch Adam steps."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's constant rate."""
    omega: float = Field(30.0, gt=0, le=10_000)
    """Of SIREN's first layer."""
    cycles: float = Field(2.0, gt=0, le=10_000)
    """Deviation of the Fourier frequencies, in cycles across the image."""
    matrix_rate: float = Field(1e-2, gt=0)
    """Adam's rate for a trained Fourier matrix, in cycles."""
    default_fit_steps: int | None = Field(None, ge=1, le=100_000)
    """Steps of the lattice network; null is as in `hyperinr fit`."""
    seed: int = Field(0, ge=0, lt=2**32)
    """For the initial weights and the Fourier matrix."""

    @field_validator("methods")
    @classmethod
    def _are_known(cls, methods: list[str]) -> list[str]:
        if unknown := [name for name in methods if name not in METHODS]:
            raise ValueError(f"there is no method {unknown[0]!r}; choose from {METHODS}")
        return methods

    def run(self, context: Context) -> FitResults:
        from hyperinr.studies.fit.measure import measure

        return measure(self, context)

    def report(self, results: FitResults, page: "Page") -> None:
        from hyperinr.studies.fit.section import write

        write(results, page)

    def parts(self) -> list[type]:
        from hyperinr.inr.backbones.backbone import Backbone

        return [Backbone.registry.find(kind, "backbone") for kind, _ in ADAM_METHODS.values()]

    def needs(self, data: "DataSettings", models: Sequence["Architecture"]) -> Needs:
        work = (self.size * self.width) ** 2 * self.steps
        return Needs(tensors=100 * self.size**2 * self.width, is_brief=work <= 2e9)
