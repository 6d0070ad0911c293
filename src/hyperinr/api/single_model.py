"""Training one model straight from a folder, outside the pipeline."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from hyperinr.api.loading import model_folder
from hyperinr.api.single_settings import preset_start, single_settings
from hyperinr.data.prepare import prepare
from hyperinr.data.prepared import PreparedData, is_prepared
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.atomic import whole_folder
from hyperinr.io.paths import user_path
from hyperinr.models.devices import pick_device
from hyperinr.models.folder import MODEL_FILE, save_model
from hyperinr.pipeline.hashing import training_hash
from hyperinr.settings.data import DataSettings
from hyperinr.training.loop import train
from hyperinr.training.recipe import Start
from hyperinr.training.record import RECORD_FILE, TrainingRecord
from hyperinr.training.setup import Setup


def train_single_model(
    data: str,
    output: Path,
    *,
    preset: str | None = None,
    changes: Sequence[str] = (),
    initial: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> TrainingRecord:
    """Train a preset's first model, or fine-tune one, on an image folder or prepared data, and write it."""
    output = user_path(output).resolve()
    _check_output(output, overwrite)
    pick_device(device)  # so that a wrong one is refused before the data are prepared
    initial = initial or preset_start(preset)
    start = Start.open(model_folder(initial)) if initial else None
    choose = partial(single_settings, preset, data, changes, start)
    try:  # a wrong setting is refused before the data are prepared, unless it would be right for pairs
        data_settings = choose()[2]
    except UsageError as error:
        try:
            data_settings = choose(pair_scale=2)[2]
        except UsageError:
            raise error from None

    work = output.with_name(f".{output.name}.training")  # an interrupted run leaves its checkpoint here
    with opened(data_settings, work) as prepared:
        name, settings, _ = choose(prepared.size, prepared.pair_scale)
        model, record = train(
            name,
            settings,
            prepared,
            code_hash=training_hash(Setup.of(settings, prepared.size, pair_scale=prepared.pair_scale).parts),
            checkpoints=str(work),
            device=device,
            initial=start.model if start else None,
            source=initial or "",
        )
    if os.environ.get("RANK", "0") == "0":  # under torchrun, the first process writes for all
        _check_output(output, overwrite)
        with whole_folder(output) as draft:
            save_model(model, draft)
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


@contextlib.contextmanager
def opened(settings: DataSettings, work: Path) -> Iterator[PreparedData]:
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
