"""Saving and resuming a training run, in a folder or on S3."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from hyperinr.io.places import local_file, place, written_to
from hyperinr.io.tensors import TensorFormat
from hyperinr.models.folder import MODEL_FILE, save_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.training.record import TrainingRecord

FORMAT = TensorFormat("checkpoint", version=1)
GROUPS = ("best", "latest", "optimizer")


@dataclass(frozen=True)
class Checkpoint:
    """A finished run keeps only its record and its best weights."""

    record: TrainingRecord
    best: dict[str, Tensor]
    latest: dict[str, Tensor]
    optimizer: dict[str, Tensor]
    tally: Tensor
    """The sums of the losses since the last validation."""


def checkpoint_location(checkpoints: str, fingerprint: str) -> str:
    """The fingerprint is the name, so other data, settings or code never find this checkpoint."""
    return str(place(checkpoints) / Path(f"{fingerprint}.safetensors"))


def write_checkpoint(location: str, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{group}/{name}": value for group in GROUPS for name, value in vars(checkpoint)[group].items()
    }
    header = {"record": checkpoint.record.model_dump(mode="json")}
    with written_to(place(location)) as path:
        FORMAT.write(path, {"tally": checkpoint.tally, **tensors}, header)


def read_checkpoint(location: str) -> Checkpoint | None:
    if not (file := place(location)).exists():
        return None
    with local_file(file) as path, FORMAT.read(path) as (tensors, header):
        best, latest, optimizer = (
            {name.partition("/")[2]: value for name, value in tensors.items() if name.startswith(f"{group}/")}
            for group in GROUPS
        )
        record = TrainingRecord.model_validate(header["record"])
        return Checkpoint(record, best, latest, optimizer, tensors["tally"])


def rescue_model(location: str, model: Hypernetwork) -> str:
    """Save a model folder beside a checkpoint, and say where."""
    folder = location.removesuffix(".safetensors") + "-best"
    with tempfile.TemporaryDirectory() as scratch, written_to(place(f"{folder}/{MODEL_FILE}")) as path:
        save_model(model, Path(scratch))
        shutil.copyfile(Path(scratch, MODEL_FILE), path)
    return folder


def snapshot(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in module.state_dict().items()}
