"""Model folders: model.safetensors holds the weights and all that is needed to rebuild the network."""

from dataclasses import asdict
from pathlib import Path

import torch

from hyperinr.errors import HyperinrError
from hyperinr.images.levels import Levels
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import Architecture
from hyperinr.storage.tensors import TensorFormat

FORMAT = TensorFormat("model", version=4)
MODEL_FILE = "model.safetensors"


def save_model(model: Hypernetwork, folder: Path) -> None:
    header = {
        "architecture": model.architecture.model_dump(mode="json"),
        "channels": model.channels,
        "image_size": model.image_size,
        "levels": asdict(model.levels),
    }
    FORMAT.write(Path(folder, MODEL_FILE), model.state_dict(), header)


def load_model(folder: Path, device: str | torch.device = "cpu") -> Hypernetwork:
    """The model, frozen and in evaluation mode."""
    if not Path(folder, MODEL_FILE).is_file():
        raise HyperinrError(f"{folder} is not a model folder: it has no {MODEL_FILE}.")
    with FORMAT.read(Path(folder, MODEL_FILE)) as (tensors, header):
        height, width = header["image_size"]
        architecture, levels = Architecture(**header["architecture"]), Levels(**header.get("levels", {}))
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("it holds numbers that are not finite")
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
            model = Hypernetwork(architecture, header["channels"], (height, width), levels)
        model.load_state_dict(tensors)
    return model.to(device).requires_grad_(False).eval()
