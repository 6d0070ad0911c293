"""One entry of the `models` section: an architecture and how to train it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hyperinr.settings.section import Section


class BackboneSettings(Section):
    """The coordinate network."""

    kind: Literal["siren", "fourier", "relu", "ffsiren"] = "siren"
    width: int = Field(32, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(1, ge=1, le=32)
    """Hidden layers."""
    frequency: float = Field(8.0, gt=0, le=10_000)
    """How fine the first detail is: SIREN's first omega, or twice the deviation of the Fourier phases."""


class TrainSettings(Section):
    steps: int | None = Field(None, ge=1)
    """Budget in optimiser steps; such a run repeats exactly."""
    minutes: float | None = Field(None, gt=0)
    """Budget in wall-clock time, including the linear start and validation."""
    batch_size: int = Field(32, ge=1, le=65_536)
    """Images in a step, over all processes."""
    learning_rate: float = Field(3e-3, gt=0)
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
    cell: int = Field(4, ge=1, le=64)
    """Side of a cell in input pixels (`local` only)."""
    latent: int = Field(6, ge=1, le=65_536)
    """Numbers kept for each cell: a `global` model has one cell."""
    width: int = Field(64, ge=8, le=4096)
    """Channels of the hypernetwork."""
    scale: int = Field(2, ge=2, le=16)
    """The enlargement that a super-resolution model is trained for."""


class ModelSettings(Architecture):
    train: TrainSettings
