"""The `fit` section: the single-image study."""

from pydantic import Field

from hyperinr.settings.section import Section


class FitSettings(Section):
    size: int = Field(48, ge=16, le=256, multiple_of=2)
    """The cameraman is shrunk to this side. The true image must have twice as many pixels each way."""
    width: int = Field(48, ge=4, le=1024)
    """Units in each hidden layer. Every backbone then has about four times its square in parameters."""
    steps: int = Field(200, ge=1, le=100_000)
    """Full-batch Adam steps."""
    learning_rate: float = Field(1e-3, gt=0)
    omega: float = Field(30.0, gt=0, le=10_000)
    """Of SIREN's first layer."""
    cycles: float = Field(2.0, gt=0, le=10_000)
    """Deviation of the Fourier frequencies, in cycles across the image."""
    default_fit_steps: int | None = Field(None, ge=1, le=100_000)
    """Steps of the last row, which is `hyperinr fit`; null is that command's own number."""
    seed: int = Field(0, ge=0, lt=2**32)
