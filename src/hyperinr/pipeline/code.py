"""The `code` stage, which looks before each run at what DVC cannot see.

It checks the settings, and writes a file for each stage that changes with that stage's code and settings.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from pathlib import Path

from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.data.sources.source import Source
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.atomic import whole_file
from hyperinr.io.paths import user_path
from hyperinr.io.s3 import is_s3
from hyperinr.pipeline import imports, source
from hyperinr.pipeline.hashing import code_hash, files_hash, training_hash
from hyperinr.pipeline.lock import hash_of
from hyperinr.pipeline.marker import MARKER, foreign_file
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.steps import STEPS
from hyperinr.pipeline.study import models_for
from hyperinr.plugins import named_in_variable
from hyperinr.studies.study import Study

logger = logging.getLogger(__name__)

MEMO = ".code.json"  # beside the output, which DVC empties before the stage runs


def run(settings: Settings, output: Path, settled: Path | None = None) -> None:
    """`settled` is the source stage's output."""
    weights = settings.lpips.weights if settings.lpips.backbone != "none" else None
    is_local = weights and not (is_s3(weights) or settings.cluster.is_mounted(weights))
    if weights and is_local and not user_path(weights).is_file():
        raise UsageError(f"lpips.weights: there is no file at {weights}.")
    if settled:
        images = (settled / source.FINGERPRINT).read_text()
    else:
        images = source_fingerprint(source.located(settings.data))
    memo = _Memo(output.parent / MEMO, settings)
    texts = _texts(settings, images, memo)
    if not settled:
        logger.warning("dvc.yaml and pipeline.py are an earlier version's: run `hyperinr init --upgrade`.")
        source.check_prepared(settings.data, hash_of(texts["prepare"]))
    for name, text in texts.items():
        _write(output / f"{name}.txt", text)
    memo.save()
    _remove_unlisted(output.parent / "models", settings.models, "train")
    _remove_unlisted(output.parent / "studies", settings.studies)
    # The report depends on this folder, and DVC warns of an empty one.
    _write(output.parent / "studies" / ".listed", " ".join(settings.studies))


def prepare_text(settings: Settings) -> str:
    """What `run` would write for the prepare stage."""
    return f"{_prepare_hash(settings)}\n{source.fingerprint_in_use(settings.data)}\n"


def _texts(settings: Settings, images: str, memo: "_Memo") -> dict[str, str]:
    studies = settings.chosen_studies()
    texts = dict.fromkeys(settings.study_entries, "left out\n")
    preparing = memo.get("prepare", settings.data.source, partial(_prepare_hash, settings))
    texts["prepare"] = f"{preparing}\n{images}\n"
    for name, model in settings.models.items():
        entry = f"{settings.data.size} {model.model_dump_json()}"
        texts[f"models/{name}"] = memo.get("model", entry, partial(_model_hash, settings, name)) + "\n"
    trained = {name: f"{name} {texts[f'models/{name}']}" for name in settings.models}
    texts["train"] = "".join(trained.values())
    lpips = f"lpips: {settings.lpips.model_dump_json()}\n"
    if any(study.uses_lpips for study in studies.values()):
        # Once it has loaded, that holds until some change could make a study run again.
        loads = memo.get("lpips", f"{images} {settings.model_dump_json()}", partial(_try_lpips, settings))
        lpips += "" if loads else "without LPIPS\n"  # so these studies run again once it can be measured
    for name, study in studies.items():
        keys = study.model_dump_json()
        code = memo.get(name, keys, partial(_study_hash, study))
        models = "".join(trained[model] for model in models_for(study, settings))
        texts[name] = f"{code}\n{keys}\n{lpips * study.uses_lpips}{models}"
    shown = f"{settings.model_dump_json(include={'project', 'report', 'tracking'})} {[*trained, *studies]}"
    classes = [type(study) for study in studies.values()]
    for step in ("report", "register"):
        hashing = partial(code_hash, [f"hyperinr.pipeline.{STEPS[step].module}"], classes, without="run")
        texts[step] = f"{memo.get(step, shown, hashing)}\n{shown}\n"
    return texts


def _prepare_hash(settings: Settings) -> str:
    return code_hash(["hyperinr.pipeline.prepare"], [type(Source.of(settings.data))])


def _model_hash(settings: Settings, name: str) -> str:
    from hyperinr.training.setup import Setup  # imports torch

    return training_hash(Setup.of(settings.models[name], settings.data.size, f"models.{name}.").parts)


def _study_hash(study: Study) -> str:
    return code_hash(["hyperinr.pipeline.study"], [type(study), *study.parts()], without="report")


class _Memo:
    """Hashes from the last run, if no source file has changed since. Checking a model imports torch."""

    def __init__(self, path: Path, settings: Settings) -> None:
        files = (file for file in (imports.ROOT / "hyperinr").rglob("*.*") if file.is_file())
        sources = {str(file): file for file in files if file.suffix in {".py", *imports.DATA_SUFFIXES}}
        self.code = files_hash(sources | imports.plugin_files([*settings.plugins, *named_in_variable()]))
        self.path, self.earlier = path, {}
        self.used: dict[str, str] = {}
        with suppress(OSError, ValueError, LookupError):
            self.earlier = json.loads(path.read_bytes())[self.code]

    def get(self, subject: str, settings: str, compute: Callable[[], str]) -> str:
        key = hashlib.sha256(f"{subject} {settings}".encode()).hexdigest()
        self.used[key] = self.earlier.get(key) or compute()
        return self.used[key]

    def save(self) -> None:
        _write(self.path, json.dumps({self.code: self.used}))


def _try_lpips(settings: Settings) -> str:
    """Empty if its weights cannot be had, which the memo does not keep."""
    if settings.lpips.backbone == "none" or settings.lpips.weights:  # a named file that fails stops the step
        return "loads"
    from hyperinr.metrics.lpips import load_lpips  # imports torch

    try:
        load_lpips(settings.lpips)
    except HyperinrError:
        return ""
    return "loads"


def _remove_unlisted(outputs: Path, listed: Container[str], step: str | None = None) -> None:
    """DVC leaves the output of a stage that is gone. Its cache and .checkpoints still hold a model."""
    for folder in [marker.parent for marker in outputs.glob(f"[!.]*/{MARKER}")]:
        if folder.name not in listed and not foreign_file(folder, step or folder.name):
            shutil.rmtree(folder)


def _write(path: Path, text: str) -> None:
    with whole_file(path, durable=False) as draft:
        draft.write_bytes(text.encode())
