"""One entry of the `models` section as it is written. `training.setup` finds and checks its parts."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from hyperinr.settings.section import Section

SPECIAL_TRAIN_KEYS = ("crop", "points", "spoiled", "start_steps")
"""These apply only where the task or the hypernetwork says so."""


class TrainSettings(Section):
    steps: int | None = Field(None, ge=1)
    """Budget in optimiser steps; such a run repeats exactly. Give either this or `minutes`."""
    minutes: float | None = Field(None, gt=0)
    """Budget in wall-clock time, with the initialisation and validation."""
    batch_size: int = Field(16, ge=1, le=65_536)
    """Images in a step, over all processes."""
    optimizer: Literal["soap", "adamw"] = "soap"
    """SOAP (Vyas et al., 2024) is Adam in the eigenbasis of each layer's gradients. It needs fewer steps."""
    learning_rate: float = Field(1e-2, gt=0)
    """The peak rate. Models with one cell want a tenth of the default, or less."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's decay of the weight matrices."""
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    """How the rate falls to zero."""
    warm_up_steps: int = Field(30, ge=1)
    """Steps in which the rate rises to its peak."""
    hold: float = Field(0.0, ge=0, lt=1)
    """Share of the budget before the rate begins to fall."""
    init: Literal["pca", "random"] | None = None
    """`pca` starts at about the quality of PCA, in closed form. Null is that where the model has it."""
    start_steps: int = Field(100, ge=0)
    """Steps in which the `pca` initialisation of a `global` model fits its base weights."""
    loss: dict[str, dict[str, Any]] = Field({"log_mse": {}}, min_length=1)
    """The terms by name, each with its weight or its settings, as in `{l1: 1, lpips: {weight: 0.1}}`."""
    error_floor: float | None = Field(None, gt=0)
    """Short for `loss.log_mse.floor`."""
    ssim_weight: float | None = Field(None, ge=0)
    """Short for `loss.ssim.weight`."""
    lpips_weight: float | None = Field(None, ge=0)
    """Short for `loss.lpips.weight`."""
    lpips_share: float | None = Field(None, gt=0, le=1)
    """Short for `loss.lpips.share`."""
    vgg_weights: str | None = None
    """Short for `loss.lpips.weights`."""
    crop: int | None = Field(None, ge=8)
    """Train a model that takes any size on random squares of this side."""
    points: int | None = Field(None, ge=16)
    """Take pixelwise losses on so many random pixels of each image, which speeds up models with one cell."""
    spoiled: float = Field(0.0, ge=0, le=1)
    """Share of super-resolution inputs that are degraded by another kernel, noise or JPEG compression."""
    turns: bool = False
    """Also turn images by right angles, which suits photos but not aligned faces. It also mirrors pairs."""
    cuda_graphs: bool = True
    """On one GPU, replay each step as a CUDA graph. Turn it off for code that waits for the GPU."""
    seed: int = Field(0, ge=0, lt=2**32)
    """For the weights, the order of the images and the augmentation."""

    @property
    def terms(self) -> dict[str, dict[str, Any]]:
        """`loss` with the short keys in their places, less the terms of no weight."""
        terms = {name: dict(term) for name, term in self.loss.items()}
        for name, weight in ("ssim", self.ssim_weight), ("lpips", self.lpips_weight):
            if weight is not None:
                terms.setdefault(name, {})["weight"] = weight
        for name, key, value in (
            ("log_mse", "floor", self.error_floor),
            ("lpips", "share", self.lpips_share),
            ("lpips", "weights", self.vgg_weights),
        ):
            if name in terms and value is not None:
                terms[name][key] = value
        return {name: term for name, term in terms.items() if term.get("weight") != 0}

    @field_validator("loss", mode="before")
    @classmethod
    def _a_number_is_a_weight(cls, loss: Any) -> Any:
        if not isinstance(loss, dict):
            return {loss: {}} if isinstance(loss, str) else loss
        return {
            name: term if isinstance(term, dict) else {} if term is None else {"weight": term}
            for name, term in loss.items()
        }

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("give either steps or minutes, and leave the other out or null")
        if self.weight_decay and self.optimizer != "adamw":
            raise ValueError("weight_decay applies only to the optimizer adamw")
        if not self.terms:
            raise ValueError("the loss needs a term with a weight above 0")
        if self.error_floor and "log_mse" not in self.terms:
            raise ValueError("error_floor applies only to the loss log_mse")
        return self


class BackboneChoice(Section):
    """Its other keys are the chosen backbone's."""

    model_config = ConfigDict(extra="allow")

    kind: str = "siren"
    """The coordinate network; `backbone: relu` is short for `backbone: {kind: relu}`."""

    @model_validator(mode="before")
    @classmethod
    def _a_name_is_a_kind(cls, keys: Any) -> Any:
        return {"kind": keys} if isinstance(keys, str) else keys


class ModelSettings(Section):
    """Its other keys are those of the chosen task and hypernetwork."""

    model_config = ConfigDict(extra="allow")

    task: str = "reconstruction"
    """What goes in, and what should come out."""
    layout: str = "local"
    """The hypernetwork."""
    backbone: BackboneChoice = BackboneChoice()
    train: TrainSettings

    @property
    def start(self) -> str | None:
        """The key `from`: a model to fine-tune, which gives the architecture and the defaults of `train`."""
        return getattr(self, "from", None)

    @model_validator(mode="before")
    @classmethod
    def _starts_from_a_name(cls, keys: Any) -> Any:
        if not (isinstance(keys, dict) and "from" in keys):
            return keys
        if keys["from"] is None:
            return {key: value for key, value in keys.items() if key != "from"}
        if not (isinstance(keys["from"], str) and keys["from"]):
            raise ValueError("from must name a shipped model, a folder, an s3:// URI or models:/NAME@ALIAS")
        return keys
