"""Training one model straight from a folder, outside the pipeline."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from hyperinr.api import load
from hyperinr.data.prepare import prepare
from hyperinr.data.prepared import PreparedData, is_prepared
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.models.devices import pick_device
from hyperinr.models.folder import MODEL_FILE, save_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.project.scaffold import source_for_folder
from hyperinr.settings import load_settings, preset_path
from hyperinr.settings.data import DataSettings
from hyperinr.settings.model import Architecture, ModelSettings
from hyperinr.steps.code import code_hash
from hyperinr.storage import s3
from hyperinr.storage.atomic import whole_folder
from hyperinr.storage.paths import user_path
from hyperinr.training.loop import train
from hyperinr.training.record import RECORD_FILE, TrainingRecord

OTHER_BUDGET = {"train.steps": "train.minutes", "train.minutes": "train.steps"}


def train_single_model(
    data: str,
    output: Path,
    *,
    preset: str = "folder",
    changes: Sequence[str] = (),
    initial: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> TrainingRecord:
    """Train the preset's first model on an image folder or prepared data, and write its folder."""
    if s3.is_s3(str(output).replace(":/", "://", 1)):  # Path has dropped a slash
        raise UsageError("The model is written to a local folder, not to S3.")
    output = user_path(output).resolve()
    _check_output(output, overwrite)
    pick_device(device)  # so that a wrong one is refused before the data are prepared
    start = load(initial, "cpu") if initial else None
    name, settings, data_settings = _settings(preset, data, changes, start)

    work = output.with_name(f".{output.name}.training")  # an interrupted run leaves its checkpoint here
    with _opened(data_settings, work) as prepared:
        if start and start.channels > prepared.manifest.channels:
            prepared = prepared.in_colour()
        model, record = train(
            name,
            settings,
            prepared,
            code_hash=code_hash("train"),
            checkpoints=str(work),
            device=device,
            initial=start,
        )
    if os.environ.get("RANK", "0") == "0":  # under torchrun, the first process writes for all
        _check_output(output, overwrite)
        with whole_folder(output) as draft:
            save_model(model, draft)
            record.write(draft)
        shutil.rmtree(work, ignore_errors=True)
    return record


def _check_output(output: Path, overwrite: bool) -> None:
    if output.is_file():
        raise UsageError(f"{output} is a file; a model is a folder.")
    held = {path.name for path in output.glob("*")} - {".DS_Store", "Thumbs.db"}
    if held - {MODEL_FILE, RECORD_FILE} or output == Path.cwd():
        raise UsageError(f"{output} is in use for something other than a model: choose a new folder.")
    if held and not overwrite:
        raise HyperinrError(f"There is already a model at {output}; --overwrite replaces it.")


def _settings(
    preset: str, data: str, changes: Sequence[str], start: Hypernetwork | None
) -> tuple[str, ModelSettings, DataSettings]:
    """A change may name the model's settings in full, as in params.yaml, or without `models.NAME.`."""
    name = next(iter(load_settings(preset_path(preset)).models))
    prefix = f"models.{name}."
    overrides = [f"data.source={source_for_folder(preset)}", "data.path=."]
    if start:
        overrides += [
            f"{prefix}{key}={json.dumps(value)}" for key, value in start.architecture.model_dump().items()
        ]
    if start and start.input_size:  # a global model takes whole images of one size
        overrides += [f"data.size={start.image_size[0]}", f"{prefix}train.crop=null"]
    if start and start.architecture.features:  # its last weights are kept, so the usual steps would spoil it
        overrides += [f"{prefix}train.batch_size=128", f"{prefix}train.learning_rate=0.0003"]
    for change in changes:
        key, equals, value = change.removeprefix(prefix).partition("=")
        section = key.partition(".")[0]
        if section == "data" and is_prepared(Path(data)):
            raise UsageError(f"{data} is already prepared, so {key} cannot change.")
        if start and section in Architecture.model_fields:
            raise UsageError(f"Fine-tuning keeps the model's architecture, so {key} cannot change.")
        if key == "data.path" or section not in {"data", *ModelSettings.model_fields}:
            choices = ", ".join(ModelSettings.model_fields)
            raise UsageError(
                f"Cannot set {key}: --set changes data.* (but not its path) and the model's {choices}."
            )
        if key in OTHER_BUDGET and value != "null":
            overrides.append(f"{prefix}{OTHER_BUDGET[key]}=null")
        overrides.append(("" if section == "data" else prefix) + key + equals + value)
    settings = load_settings(preset_path(preset), overrides)
    return name, settings.models[name], settings.data.model_copy(update={"path": data})


@contextlib.contextmanager
def _opened(settings: DataSettings, work: Path) -> Iterator[PreparedData]:
    """Images are packed beside the output, since the system's temporary folder may be small or in memory."""
    if is_prepared(Path(str(settings.path))):
        yield PreparedData.open(str(settings.path))
        return
    work.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=work, ignore_cleanup_errors=True) as folder:
            yield prepare(settings, Path(folder))
    finally:
        with contextlib.suppress(OSError):
            work.rmdir()  # unless it holds a checkpoint
