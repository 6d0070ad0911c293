"""What the steps that study trained models share."""

from pathlib import Path
from typing import Literal

import torch

from hyperinr.evaluation.results import Results
from hyperinr.models.folder import load_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings import Settings


def load_models(
    settings: Settings,
    folder: Path,
    task: Literal["reconstruction", "super_resolution"],
    device: torch.device,
    results: Results,
) -> dict[str, Hypernetwork]:
    """The listed models of one task; `results` says so when there are none."""
    names = [name for name, model in settings.models.items() if model.task == task]
    if not names:
        results.note(f"Skipped: params.yaml lists no model with the task {task}.")
    return {name: load_model(folder / name, device) for name in names}
