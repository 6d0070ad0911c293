"""One entry of the `models` section: an architecture and how to train it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hyperinr.settings.section import Section

HeadWidth = Annotated[int, Field(ge=2, le=8192)]


class BackboneSettings(Section):
    """The coordinate network."""

    kind: Literal["siren", "fourier", "relu", "ffsiren"] = "siren"
    width: int = Field(16, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(1, ge=1, le=32)
    """Hidden layers."""
    frequency: float = Field(5.0, gt=0, le=10_000)
    """How fine the first detail is: SIREN's first omega, or twice the deviation of the Fourier phases."""


class TrainSettings(Section):
    steps: int | None = Field(None, ge=1)
    """Budget in optimiser steps; such a run repeats exactly."""
    minutes: float | None = Field(None, gt=0)
    """Budget in wall-clock time, including the linear start and validation."""
    batch_size: int = Field(16, ge=1, le=65_536)
    """Images in a step, over all processes."""
    learning_rate: float = Field(1e-2, gt=0)
    crop: int | None = Field(None, ge=8)
    """Train on random squares of this side: more, smaller steps from large images."""
    spoiled: float = Field(0.0, ge=0, le=1)
    """Share of super-resolution inputs that get another shrinking kernel, noise or JPEG compression."""
    error_floor: float | None = Field(None, gt=0)
    """Added to each image's squared error in the loss. Null is 1e-5, or 5e-4 for super-resolution."""
    ssim_weight: float = Field(0.0, ge=0)
    """Weight of 1 - SSIM in the loss, which trades a little PSNR for SSIM."""
    lpips_weight: float = Field(0.0, ge=0)
    """Weight of LPIPS with VGG in the loss, which trades PSNR for a sharper look."""
    lpips_share: float = Field(0.05, gt=0, le=1)
    """The last part of the budget, in which that term is on. Such a step costs about ten plain ones."""
    vgg_weights: str | None = None
    """A file for that term, as in `lpips.weights`; null downloads it."""
    turns: bool = False
    """Also train on images turned by right angles, which suits patches of photos but not aligned images."""
    start_steps: int = Field(100, ge=0)
    """Steps in which a `global` model's base weights learn to span the images, before the budget's steps."""
    seed: int = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _has_one_budget(self) -> Self:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("give either steps or minutes, and leave the other out or null")
        return self


class Architecture(Section):
    task: Literal["reconstruction", "super_resolution"] = "reconstruction"
    layout: Literal["local", "global"] = "local"
    backbone: BackboneSettings = BackboneSettings()
    latent: int = Field(96, ge=1, le=65_536)
    """Numbers kept for each patch. A `global` model's patch is the whole image."""
    patch: int = Field(16, ge=4, le=128, multiple_of=2)
    """Side of a `local` model's patch, in pixels."""
    cell: int = Field(2, ge=1, le=32)
    """Side of a `local` model's cell, in pixels. For super-resolution it is always 1."""
    width: int = Field(32, ge=8, le=2048, multiple_of=8)
    """Channels of a `local` weight head, or of a `global` encoder's first block."""
    head_widths: tuple[HeadWidth, HeadWidth] | None = None
    """Units in a `global` model's heads: for each hidden layer, and for the last. Null is 8 times `width`."""
    blocks: int = Field(3, ge=0, le=64)
    """Residual blocks in a `local` weight head."""
    dense: bool = False
    """Dense 3x3 filters in a super-resolution head, which beat depthwise ones at equal time."""
    features: bool = False
    """Also learn, without labels, a feature of the image for each weight, which is added to it."""
    encoder_blocks: int = Field(2, ge=0, le=64)
    """Residual blocks before a `local` encoder's transform."""
    scale: int = Field(2, ge=2, le=16)
    """The enlargement that a super-resolution model is trained for."""
    lowest_scale: int | None = Field(None, ge=2, le=16)
    """With it, a `local` model is trained for each whole enlargement from this one to `scale`."""

    @property
    def scales(self) -> range:
        return range(self.lowest_scale or self.scale, self.scale + 1)

    @model_validator(mode="after")
    def _cells_fill_patches(self) -> Self:
        if self.layout == "local" and self.task == "reconstruction" and self.patch % self.cell:
            raise ValueError(f"patch ({self.patch}) must be a multiple of cell ({self.cell})")
        if (self.lowest_scale or self.dense) and (self.layout, self.task) != ("local", "super_resolution"):
            raise ValueError("lowest_scale and dense apply only to local super-resolution")
        if self.features and (self.layout, self.task, self.cell) != ("local", "reconstruction", 8):
            raise ValueError("features need a local reconstruction model with a cell of 8")
        if self.features and self.backbone.width < 16:
            raise ValueError("features need a backbone.width of 16 or more, and gain from hundreds")
        if not self.scales:
            raise ValueError(f"lowest_scale ({self.lowest_scale}) must not exceed scale ({self.scale})")
        return self


class ModelSettings(Architecture):
    train: TrainSettings

    @property
    def architecture(self) -> Architecture:
        return Architecture(**{name: getattr(self, name) for name in Architecture.model_fields})

    @model_validator(mode="after")
    def _training_fits_the_model(self) -> Self:
        if self.layout == "global" and self.train.crop is not None:
            raise ValueError("a global model takes one size, so it cannot have a train.crop")
        if self.task == "reconstruction" and self.train.spoiled:
            raise ValueError("train.spoiled applies only to super-resolution")
        return self
