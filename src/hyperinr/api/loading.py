"""Loading a model by any of its names, and fitting or compressing one image."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from hyperinr.errors import require_extra
from hyperinr.fitting import compression
from hyperinr.fitting.choices import DEFAULT_BACKBONE, DEFAULT_OPTIMIZER, DEFAULT_STEPS
from hyperinr.fitting.single_image import fit_image
from hyperinr.inr.field import Field
from hyperinr.models.devices import pick_device
from hyperinr.models.folder import load_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.shipped import DEFAULT_ENCODER
from hyperinr.pipeline import starts


def load(model: str | PathLike[str] = DEFAULT_ENCODER, device: str = "cpu") -> Hypernetwork:
    """Load a model folder, a shipped model's name, an `s3://` URI or `models:/name@alias`."""
    return load_model(model_folder(model), pick_device(device))


def fit(
    image: Any,
    *,
    mask: Any = None,
    backbone: str | Mapping[str, Any] = DEFAULT_BACKBONE,
    steps: int = DEFAULT_STEPS,
    optimizer: str = DEFAULT_OPTIMIZER,
    device: str = "cpu",
    seed: int = 0,
    progress: bool = False,
) -> Field:
    """Train a field on one image, in any form that a model takes, with no hypernetwork.

    With a `mask`, only the pixels where it is True count, and the others have no effect.
    The best step is returned. If the fit diverged after it, the `hyperinr` logger warns of that.
    """
    place = pick_device(device)
    return fit_image(
        image,
        place,
        mask=mask,
        backbone=backbone,
        steps=steps,
        optimizer=optimizer,
        seed=seed,
        progress=progress,
    ).field


def compress(
    image: Any,
    *,
    model: Hypernetwork,
    quality: float | None = None,
    size: int | None = None,
    refine: int = 0,
) -> Field:
    """A field whose `save` writes a compressed file, at a `quality` from 1 to 100 or within `size` bytes.

    `refine` steps then fit the latent to the image. `model` is a loaded codec.
    """
    return compression.compress(model, image, quality=quality, size=size, refine=refine)


def model_folder(model: str | PathLike[str]) -> Path:
    """The local folder of anything that `load` takes, downloading it if need be."""
    name = str(model)
    if name.startswith("models:/"):
        require_extra("mlflow", "mlflow")
        from hyperinr.pipeline.tracking.registry import download_model

        return download_model(name)
    return starts.model_folder(name)
