"""Who holds the `champion` alias."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError
from hyperinr.models.folder import load_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.tracking.registry import WEIGHTS_TAG, fetch_version, version_at
from hyperinr.training.validation import score

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

ALIAS = "champion"


@dataclass(frozen=True)
class Verdict:
    champion: int
    """The version that holds the alias afterwards."""
    reason: str


def challenge(
    client: "MlflowClient", candidate: "ModelVersion", folder: Path, data: PreparedData, device: torch.device
) -> Verdict:
    """Give the alias to the candidate, whose files are in `folder`, if it is free or the candidate wins."""
    holder = version_at(client, candidate.name, ALIAS)
    if holder and int(holder.version) == int(candidate.version):
        return Verdict(int(holder.version), "these weights were champion already")
    if holder is None:
        wins, reason = True, "there was no champion"
    elif WEIGHTS_TAG not in holder.tags:
        wins, reason = False, "the champion was not registered by hyperinr"
    else:
        with tempfile.TemporaryDirectory() as scratch:
            fetch_version(client, holder, Path(scratch))
            wins, reason = _compare(load_model(folder, device), Path(scratch), data)
    client.set_model_version_tag(candidate.name, candidate.version, "decision", reason)
    if holder and not wins:
        return Verdict(int(holder.version), reason)
    client.set_registered_model_alias(candidate.name, ALIAS, candidate.version)
    return Verdict(int(candidate.version), reason)


def _compare(candidate: Hypernetwork, champion_folder: Path, data: PreparedData) -> tuple[bool, str]:
    """Both are scored now, on the same images: a figure from the champion's own data would not compare."""
    try:
        champion = load_model(champion_folder, candidate.device)
        if _job(champion) != _job(candidate):
            raise HyperinrError(f"It does {_job(champion)}, and the candidate {_job(candidate)}.")
        to_beat = score(champion, data, "validation")
    except HyperinrError as error:
        cause = str(error).replace(str(champion_folder), "its folder")
        return False, f"the champion cannot be compared, so it stays until you move the alias. {cause}"
    psnr = score(candidate, data, "validation")
    return psnr > to_beat, f"{psnr:.3f} dB against the champion's {to_beat:.3f} dB on the validation split"


def _job(model: Hypernetwork) -> str:
    task = f"{model.architecture.scale}x super-resolution" if model.is_residual else "reconstruction"
    return f"{task} of {'grey' if model.channels == 1 else 'colour'} images"
