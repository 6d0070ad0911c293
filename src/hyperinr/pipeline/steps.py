"""The pipeline's steps, and the one way that DVC and Kubeflow run them."""

import importlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperinr.errors import UsageError
from hyperinr.io.atomic import whole_folder
from hyperinr.pipeline.marker import foreign_file, mark
from hyperinr.studies import STANDARD

if TYPE_CHECKING:
    from hyperinr.pipeline.params import Settings


@dataclass(frozen=True)
class Step:
    module: str
    """In this package; its `run` does the work."""
    inputs: tuple[str, ...]
    """The folders that it reads, named for what they hold."""
    sections: tuple[str, ...]
    """The parts of params.yaml that it depends on, beside the models' and a study's own."""
    computes: bool = False
    """Whether it runs models, and so takes a device."""
    optional: tuple[str, ...] = ()
    """Further folders that it may be given."""


RESULTS = (*STANDARD, "studies")  # the last holds a folder for each further study
STEPS = {
    "prepare": Step("prepare", (), ("data",), optional=("source",)),
    "train": Step("train", ("data",), (), computes=True),
    "report": Step("report.frame", ("data", "models"), ("project", "report", "tracking"), optional=RESULTS),
    "register": Step(
        "register", ("data", "models", "report"), ("project", "lpips", "tracking"), computes=True
    ),
}


def find_step(settings: "Settings", name: str) -> Step:
    """One of STEPS, or a study's."""
    if name in STEPS:
        return STEPS[name]
    if name not in settings.study_entries:
        raise UsageError(
            f"There is no step {name!r}; choose from {', '.join([*STEPS, *settings.study_entries])}."
        )
    study, trained = settings.chosen_studies().get(name), ("data", "models")
    if study is None:
        return Step("study", (), (), optional=trained)
    return Step("study", trained * study.needs_models, ("lpips",) * study.uses_lpips, True, trained)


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
    step, inputs = find_step(settings, name), inputs or {}
    if not {*step.inputs} <= {*inputs} <= {*step.inputs, *step.optional}:
        roles = dict.fromkeys([*step.inputs, *step.optional])
        raise UsageError(f"The {name} step reads these folders: {', '.join(roles)}.")
    for role, folder in inputs.items():
        if not folder.is_dir():
            raise UsageError(f"The {name} step's {role} folder {folder} does not exist.")
    if file := foreign_file(output, name):
        raise UsageError(f"{file} is not known as this step's output, so {output} is not replaced.")
    options: dict[str, Any] = {**inputs, "device": device} if step.computes else {**inputs}
    if name == "train":
        options |= {"model": model, "checkpoints": checkpoints, "earlier": output}
    elif name not in STEPS:
        options["name"] = name
    run = importlib.import_module(f"hyperinr.pipeline.{step.module}").run
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the first process writes for all
        run(settings, None, **options)
        return
    with whole_folder(output) as draft, tempfile.TemporaryDirectory() as scratch:
        if "models" in step.inputs:
            options["models"] = _one_level(settings, inputs["models"], Path(scratch))
            settings = _as_trained(settings, options["models"])
        run(settings, draft, **options)
        mark(draft, name)


def _one_level(settings: "Settings", models: Path, scratch: Path) -> Path:
    """A folder with each model under its own name. DVC keeps those of a sweep in the sweep's output."""
    folders = {name: models / settings.entry_of(name) / name for name in settings.models}
    nested = {name: folder for name, folder in folders.items() if settings.sweep_of(name) and folder.is_dir()}
    link = shutil.copytree if os.name == "nt" else os.symlink  # Windows lets few users make links
    for name in settings.models if nested else ():
        link(nested.get(name, models / name).resolve(), scratch / name)
    return scratch if nested else models


def _as_trained(settings: "Settings", models: Path) -> "Settings":
    """Only a fine-tuned model's record has its task and architecture."""
    from hyperinr.training.record import TrainingRecord

    tuned = [name for name, model in settings.models.items() if model.start]
    return settings.with_models({name: TrainingRecord.read(models / name).settings for name in tuned})
