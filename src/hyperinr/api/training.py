"""Training from Python."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from hyperinr.api.loading import model_folder
from hyperinr.api.single_model import opened
from hyperinr.api.single_settings import patch_side
from hyperinr.data.dataset import DatasetImages, ImageSet
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.starts import setup_of
from hyperinr.settings.data import DataSettings
from hyperinr.settings.model import ModelSettings
from hyperinr.training import loop
from hyperinr.training.recipe import Start


def train(
    settings: Mapping[str, Any],
    data: Any,
    *,
    validation: Any = None,
    prepare: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Hypernetwork:
    """Train a model, and return its best weights on validation. `settings` are an entry of `models`.

    `data` is a folder of images or pairs, which `prepare` gives the `data` settings for; prepared data; or a
    torch Dataset of square images of one size, or of (input, target) pairs. A tenth of a Dataset is held out
    unless `validation` is another.
    """
    entry, is_path = ModelSettings.parse(settings), isinstance(data, str | PathLike)
    source = entry.start or ""
    if validation is not None and (is_path or isinstance(data, PreparedData)):
        raise UsageError("`validation` goes with a Dataset. A folder and prepared data have their own split.")
    if prepare and not is_path:
        raise UsageError("`prepare` goes with a folder of images.")
    start = Start.open(model_folder(source)) if source else None
    with ExitStack() as stack:
        images: ImageSet
        if is_path:
            size = {"size": patch_side(str(data), start.model)} if start else {}
            folder = {"source": "folder", **size, **(prepare or {}), "path": str(data)}
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            images = stack.enter_context(opened(DataSettings.parse(folder, "prepare."), scratch / "work"))
        else:
            images = data if isinstance(data, PreparedData) else DatasetImages(data, validation)
        if start:
            alone = Settings(models={"model": entry})
            entry = setup_of(alone, "model", start, images.size, images.pair_scale).settings
        initial = start.model if start else None
        return loop.train(
            "model",
            entry,
            images,
            code_hash="",
            checkpoints=None,
            device=device,
            initial=initial,
            source=source,
        )[0]
