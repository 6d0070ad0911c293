"""Model folders: model.safetensors holds the weights and all that is needed to rebuild the network."""

from dataclasses import asdict
from pathlib import Path

import torch

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.atomic import whole_file
from hyperinr.io.images.levels import Levels
from hyperinr.io.tensors import TensorFormat
from hyperinr.models.architecture import Architecture
from hyperinr.models.files import MODEL_FILE, RECORD_FILE
from hyperinr.models.hypernetwork import Hypernetwork

FORMAT = TensorFormat("model", version=4)


def save_model(model: Hypernetwork, folder: Path) -> None:
    header = {
        "architecture": model.architecture.dump(),
        "channels": model.channels,
        "image_size": model.image_size,
        "levels": asdict(model.levels),
    } | ({"keeps_levels": True} if model.keeps_levels else {})
    FORMAT.write(Path(folder, MODEL_FILE), model.state_dict(), header)
    if model.training_record:
        with whole_file(Path(folder, RECORD_FILE)) as draft:
            draft.write_text(model.training_record + "\n", encoding="utf-8")


def load_model(folder: Path, device: str | torch.device = "cpu") -> Hypernetwork:
    """The model, frozen and in evaluation mode."""
    if not Path(folder, MODEL_FILE).is_file():
        raise HyperinrError(f"{folder} is not a model folder: it has no {MODEL_FILE}.")
    with FORMAT.read(Path(folder, MODEL_FILE)) as (tensors, header):
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("it holds numbers that are not finite")
        if header["version"] < 4:
            tensors = {
                name.replace("layout.generator.", "decoder.").removeprefix("layout."): tensor
                for name, tensor in tensors.items()
            }
        try:
            architecture = Architecture.parse(header["architecture"], strict=False)
        except UsageError as error:  # such as a missing plugin, which is no damage
            raise HyperinrError(f"Cannot load {folder}: {error}.") from error
        (height, width), levels = header["image_size"], Levels(**header.get("levels", {}))
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
            model = architecture.build(header["channels"], (height, width), levels)
        model.float().load_state_dict(tensors)  # torch's default dtype must not change the weights' hash
        model.keeps_levels = bool(header.get("keeps_levels"))
    return model.to(device).requires_grad_(False).eval()
