"""The pipeline's steps, and the one way that DVC and Kubeflow run them."""

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperinr.errors import UsageError
from hyperinr.io.atomic import whole_folder

if TYPE_CHECKING:
    from hyperinr.settings import Settings


@dataclass(frozen=True)
class Step:
    inputs: tuple[str, ...]
    """The folders that it reads, named for what they hold."""
    sections: tuple[str, ...]
    """The parts of params.yaml that it depends on."""
    computes: bool = False
    """Whether it runs models, and so takes a device."""
    optional: tuple[str, ...] = ()
    """The inputs that it can do without."""


STEPS = {
    "prepare": Step(("source",), ("data",), optional=("source",)),
    "train": Step(("data",), ("models",), computes=True),
    "evaluate": Step(("data", "models"), ("evaluate", "lpips"), computes=True),
    "refine": Step(("data", "models"), ("refine",), computes=True),
    "probe": Step(("data", "models"), ("probe",), computes=True),
    "superres": Step(("data", "models"), ("superres", "lpips"), computes=True),
    "fit": Step((), ("fit",), computes=True),
    "report": Step(
        ("data", "models", "evaluate", "refine", "probe", "superres", "fit"),
        ("project", "report", "tracking"),
        optional=("fit",),
    ),
    "register": Step(("data", "models", "report"), ("project", "lpips", "tracking"), computes=True),
}
MARKER = ".step"  # in each output, naming the step that wrote it


def run_step(
    name: str,
    settings: "Settings",
    output: Path,
    inputs: Mapping[str, Path] | None = None,
    *,
    model: str | None = None,
    checkpoints: str | None = None,
    device: str = "auto",
) -> None:
    """Run a step. Its output appears whole or not at all, and replaces only an earlier output."""
    step, inputs = STEPS[name], inputs or {}
    if {*inputs, *step.optional} != set(step.inputs):
        raise UsageError(f"The {name} step reads these folders: {', '.join(step.inputs) or 'none'}.")
    for role, folder in inputs.items():
        if not folder.is_dir():
            raise UsageError(f"The {name} step's {role} folder {folder} does not exist.")
    _check_replaceable(output, name)
    options: dict[str, Any] = {"device": device} if step.computes else {}
    if name == "train":
        options |= {"model": model, "checkpoints": checkpoints}
    run = importlib.import_module(f"hyperinr.steps.{name}").run
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the first process writes for all
        run(settings, None, **inputs, **options)
        return
    with whole_folder(output) as draft:
        run(settings, draft, **inputs, **options)
        (draft / MARKER).write_text(name)


def _check_replaceable(output: Path, name: str) -> None:
    if (output / MARKER).is_file() and (output / MARKER).read_text() == name:
        return
    if output.is_file() or any(path.is_file() for path in output.rglob("*")):
        raise UsageError(f"{output} holds something other than this step's output, so it is not replaced.")
