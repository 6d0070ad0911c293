"""What the fit step, the single-image study, hands to the report.

Its samples are two sets for `read_samples`, keyed by TRUE_IMAGE and the methods, each (1, size, size, 1):
PICTURES holds each method's last step, and EDGES their Sobel magnitudes on one scale.
"""

from pydantic import BaseModel

from hyperinr.evaluation.results import Results

PICTURES, EDGES = "fits", "sobel"
DEFAULT_FIT = "default fit"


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


class FitResults(Results):
    size: int
    steps: int
    learning_rate: float
    device: str
    crops: list[tuple[int, int, int, int]]
    """The x, y, width and height of the parts worth zooming into."""
    bicubic: UnseenScores
    methods: dict[str, FitRow] = {}
    """Those trained with full-batch Adam, and last DEFAULT_FIT, which has steps of its own."""

    def figures(self) -> dict[str, dict[str, float | None]]:
        """Keyed by method, not by a trained model."""
        return {
            name: {
                "psnr": row.last.psnr,
                "sobel_rmse": row.last.sobel_mse**0.5,  # metrics keep six decimals, too few for a square
                "best_psnr": row.best.psnr,
                "best_step": row.best.step,
                "held_out_psnr": row.unseen.held_out,
                "enlarged_psnr": row.unseen.enlarged,
                "parameters": row.parameters,
                "seconds": row.curve.seconds[-1],
            }
            for name, row in self.methods.items()
        }
