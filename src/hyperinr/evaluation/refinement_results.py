"""What the refine step hands to the report."""

from pydantic import BaseModel

from hyperinr.evaluation.results import Results


class BetweenPixels(BaseModel):
    """PSNR against the true image of a field that saw it at half size."""

    before: float
    after: float
    bicubic: float


class Refinement(BaseModel):
    weights: int
    psnr: list[float]
    """On the fitted pixels, from step 0."""
    seconds: list[float]
    """For each image, from step 0."""
    between: BetweenPixels


class RefineResults(Results):
    images: int = 0
    models: dict[str, Refinement] = {}

    def figures(self) -> dict[str, dict[str, float | None]]:
        return {
            name: {
                "start_psnr": row.psnr[0],
                "psnr": row.psnr[-1],
                "between_start_psnr": row.between.before,
                "between_psnr": row.between.after,
                "weights": row.weights,
                "seconds": row.seconds[-1],
            }
            for name, row in self.models.items()
        }
