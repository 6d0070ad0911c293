"""Training from Python."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from hyperinr.api.single_model import opened
from hyperinr.data.dataset import DatasetImages, ImageSet
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.data import DataSettings
from hyperinr.settings.model import ModelSettings
from hyperinr.training import loop


def train(
    settings: Mapping[str, Any],
    data: Any,
    *,
    validation: Any = None,
    prepare: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Hypernetwork:
    """Train a model, and return its best weights on validation. `settings` are an entry of `models`.

    `data` is a folder of images, which `prepare` gives the `data` settings for; prepared data; or a torch
    Dataset of square images of one size, of which a tenth is held out unless `validation` is another.
    """
    entry, is_path = ModelSettings.parse(settings), isinstance(data, str | PathLike)
    if validation is not None and (is_path or isinstance(data, PreparedData)):
        raise UsageError("`validation` goes with a Dataset. A folder and prepared data have their own split.")
    if prepare and not is_path:
        raise UsageError("`prepare` goes with a folder of images.")
    with ExitStack() as stack:
        images: ImageSet
        if is_path:
            source = DataSettings.parse(
                {"source": "folder", **(prepare or {}), "path": str(data)}, "prepare."
            )
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            images = stack.enter_context(opened(source, scratch / "work"))
        else:
            images = data if isinstance(data, PreparedData) else DatasetImages(data, validation)
        return loop.train("model", entry, images, code_hash="", checkpoints=None, device=device)[0]
