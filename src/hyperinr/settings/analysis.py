"""The sections of the steps that study trained models."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from hyperinr.settings.section import Section

PENALTIES = [1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0]


class LpipsSettings(Section):
    backbone: Literal["vgg", "alex", "none"] = "vgg"
    weights: str | None = None
    """The backbone's ImageNet weights as a .safetensors or .pth file, local or s3://; null downloads them."""


class EvaluateSettings(Section):
    images: int | None = Field(None, ge=1)
    """Test images to score; null is all."""
    lpips_images: int | None = Field(64, ge=1)
    """How many of them LPIPS sees, as it costs far more than the models do; null is all."""


class ProbeSettings(Section):
    train_images: int | None = Field(50_000, ge=2)
    """Training images that the classifier sees; null is all."""
    max_features: int = Field(3072, ge=1, le=16_384)
    """Wider features are pooled down to this, since the classifier's cost grows with its square."""
    regularisation: list[PositiveFloat] = Field(PENALTIES, min_length=1)
    """Ridge penalties per training image; the validation split picks one."""
    ablation_images: int | None = Field(1000, ge=1)
    """Training images that give a layer's mean, and test images that are scored with it; null is all."""


class SuperresSettings(Section):
    scales: list[Annotated[int, Field(ge=2, le=32)]] | None = Field(None, min_length=1)
    """Enlargements to test; null is each model's trained scales and twice the largest."""
    images: int | None = Field(None, ge=1)
    """Test images to score; null is all."""
    lpips_images: int | None = Field(64, ge=1)
    """How many of them LPIPS sees; null is all."""
    real_file_images: int = Field(64, ge=0)
    """How many also become JPEGs and the like, if the data keep no whole images; 0 skips those rows."""
    luma: bool = False
    """Score luma alone, less a border as wide as the scale, as is the custom for Set5 and Set14."""


class ReportSettings(Section):
    title: str | None = Field(None, min_length=1, max_length=200)
    """The page's heading; null is the project's name."""
