"""Train an entry of `models`: one model, or those of a sweep that are new, side by side."""

import logging
import os
import shutil
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.models.files import MODEL_FILE
from hyperinr.models.folder import save_model
from hyperinr.pipeline.hashing import training_hash
from hyperinr.pipeline.marker import MARKER
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.starts import Fetched, fetched_starts, setup_of
from hyperinr.pipeline.tracking.fetch import fetch_champion
from hyperinr.pipeline.tracking.runs import live_log
from hyperinr.pipeline.workers import run_side_by_side
from hyperinr.training.loop import train
from hyperinr.training.record import TrainingRecord
from hyperinr.training.start import fingerprint

logger = logging.getLogger(__name__)


def run(
    settings: Settings,
    output: Path | None,
    *,
    data: Path,
    model: str | None,
    checkpoints: str | None,
    device: str,
    earlier: Path | None = None,
) -> None:
    """`model` is an entry, or one model of a sweep. A whole sweep gets a subfolder for each model.

    `output` is None in the processes of a data-parallel run that write nothing. `earlier` is the output that
    this one replaces.
    """
    if not (names := [str(model)] if model in settings.models else settings.entries.get(str(model))):
        raise UsageError(f"--model must be one of {', '.join(settings.entries)}.")
    with fetched_starts(settings, names) as starts:
        job = partial(_Training, settings, data, checkpoints)
        if model in settings.models:
            job(names[0], starts.get(names[0]), output).run(device)
            return
        jobs = {name: job(name, starts.get(name), output / name if output else None) for name in names}
        if os.environ.get("WORLD_SIZE", "1") != "1":  # torchrun's processes share each model in turn
            for one in jobs.values():
                one.run(device)
            return
        finished, hash_code = _finished(earlier) if earlier else {}, cache(training_hash)
        new = {name: one.run for name, one in jobs.items() if not one.reuse(finished, hash_code)}
        logger.info("%s: training %d of its %d models", model, len(new), len(jobs))
        run_side_by_side(new, device, settings.plugins)


@dataclass(frozen=True)
class _Training:
    settings: Settings
    data: Path
    checkpoints: str | None
    name: str
    start: Fetched | None
    output: Path | None

    def run(self, device: str) -> None:
        data, start = PreparedData.open(self.data), self.start.open() if self.start else None
        setup = setup_of(self.settings, self.name, start, data.size, data.pair_scale)
        with live_log(self.settings) if self.output else nullcontext() as on_progress:
            trained, _ = train(
                self.name,
                setup.settings,
                data,
                code_hash=training_hash(setup.parts),
                checkpoints=self.checkpoints,
                device=device,
                initial=start.model if start else None,
                source=self.start.source if self.start else "",
                on_progress=on_progress,
            )
        if self.output:
            save_model(trained, self.output)
        if self.output and self.start:  # the studies and the contest compare it with these two
            shutil.copytree(self.start.folder, self.output / "start")
            try:
                fetch_champion(self.settings, self.name, self.output / "champion")
            except HyperinrError as error:
                shutil.rmtree(self.output / "champion", ignore_errors=True)
                logger.warning("%s. The report will lack the champion.", error)

    def reuse(self, finished: dict[Path, TrainingRecord], hash_code: Callable[..., str]) -> bool:
        """Copy a model of the same data, settings, code and start, whatever name it had then."""
        data, start = PreparedData.open(self.data), self.start.open() if self.start else None
        setup = setup_of(self.settings, self.name, start, data.size, data.pair_scale)
        code, initial = hash_code(tuple(setup.parts)), start.model if start else None
        identity = partial(fingerprint, setup=setup, data=data, code_hash=code, initial=initial)
        alike = {folder: one for folder, one in finished.items() if one.settings.train == setup.train}
        for folder, record in alike.items():
            if self.output and record.fingerprint == identity(record.name):
                shutil.copytree(folder, self.output, ignore=shutil.ignore_patterns(MARKER))
                renamed = {"name": self.name, "fingerprint": identity(self.name)}
                record.model_copy(update=renamed).write(self.output)
                return True
        return False


def _finished(output: Path) -> dict[Path, TrainingRecord]:
    records = {}
    for file in (*output.glob(MODEL_FILE), *output.glob(f"*/{MODEL_FILE}")):
        with suppress(HyperinrError):
            records[file.parent] = TrainingRecord.read(file.parent)
    return records
