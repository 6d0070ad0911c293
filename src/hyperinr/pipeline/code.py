"""The `code` stage, which looks before each run at what DVC cannot see.

It checks the settings, and writes a file for each stage that changes with that stage's code and settings.
"""

import json
import logging
import shutil
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.data.sources.source import Source
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.paths import user_path
from hyperinr.io.s3 import is_s3
from hyperinr.pipeline import imports, source
from hyperinr.pipeline.hashing import code_hash, installed_hash, training_hash
from hyperinr.pipeline.lock import hash_of
from hyperinr.pipeline.marker import MARKER, foreign_file, write_note
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.starts import Fetched, fetched_starts, setup_of
from hyperinr.pipeline.steps import STEPS
from hyperinr.pipeline.study import models_for
from hyperinr.settings.model import SPECIAL_TRAIN_KEYS, ModelSettings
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
        write_note(output / f"{name}.txt", text)
    memo.save()
    _remove_unlisted(output.parent / "models", settings.entries, "train")
    _remove_unlisted(output.parent / "studies", settings.studies)
    # The report depends on this folder, and DVC warns of an empty one.
    write_note(output.parent / "studies" / ".listed", " ".join(settings.studies))


def prepare_text(settings: Settings) -> str:
    """What `run` would write for the prepare stage."""
    return f"{_prepare_hash(settings)}\n{source.fingerprint_in_use(settings.data)}\n"


def _texts(settings: Settings, images: str, memo: "_Memo") -> dict[str, str]:
    studies = settings.chosen_studies()
    texts = dict.fromkeys(settings.study_entries, "left out\n")
    preparing = memo.get(["prepare", settings.data.source], partial(_prepare_hash, settings))
    texts["prepare"] = f"{preparing}\n{images}\n"
    trained, with_tasks = {}, {}
    with fetched_starts(settings, settings.models) as starts:
        for name, model in settings.models.items():
            parts = _checked_parts(settings, name, start := starts.get(name), memo)
            trained[name] = f"{name} {parts['code']} {start.digest if start else ''}\n"
            with_tasks[name] = model.model_copy(update={"task": parts["task"]})
    texts |= {
        f"models/{entry}": "".join(map(trained.__getitem__, names))
        for entry, names in settings.entries.items()
    }
    texts["train"] = "".join(trained.values())
    lpips = f"lpips: {settings.lpips.model_dump_json()}\n"
    if any(study.uses_lpips for study in studies.values()) and not memo.get(
        [lpips], partial(_try_lpips, settings)
    ):
        lpips += "without LPIPS\n"  # so these studies run again once it can be measured
    for name, study in studies.items():
        keys = study.model_dump_json()
        is_fixed = imports.is_built_in(type(study).__module__)  # a plugin's keys may choose its parts
        code = memo.get(["study", name, is_fixed or keys], partial(_study_hash, study))
        models = "".join(trained[model] for model in models_for(study, settings.with_models(with_tasks)))
        texts[name] = f"{code}\n{keys}\n{lpips * study.uses_lpips}{models}"
    shown = f"{settings.model_dump_json(include={'project', 'report', 'tracking'})} {[*trained, *studies]}"
    classes = [type(study) for study in studies.values()]
    for step in ("report", "register"):
        hashing = partial(code_hash, [f"hyperinr.pipeline.{STEPS[step].module}"], classes, without="run")
        texts[step] = f"{memo.get([step, *studies], hashing)}\n{shown}\n"
    return texts


def _prepare_hash(settings: Settings) -> str:
    return code_hash(["hyperinr.pipeline.prepare"], [type(Source.of(settings.data))])


def _checked_parts(settings: Settings, name: str, start: Fetched | None, memo: "_Memo") -> dict[str, Any]:
    """A model's task, the hash of its code, and the keys that it can have.

    Finding them imports torch, so they are remembered for each choice of parts. Any other key is refused
    here; the values are checked by the first `train` stage, before anything trains.
    """

    def check() -> dict[str, Any]:
        setup = setup_of(settings, name, start.open() if start else None, settings.data.size)
        losses = {term: loss.model_dump() for term, loss in setup.losses.items()}
        return {
            "task": setup.architecture.task.name,
            "code": training_hash(setup.parts, ["hyperinr.training.recipe"] * bool(start)),
            "keys": sorted({"from", "features"} | _keys(setup.settings, losses)),
        }

    model = settings.models[name]
    special = sorted(model.train.model_fields_set.intersection(SPECIAL_TRAIN_KEYS))
    choice = [model.task, model.layout, getattr(model, "features", None), model.backbone.kind, special]
    if start:
        choice += [start.digest, model.model_extra, model.backbone.model_extra]
    parts = memo.get([*choice, *model.train.terms], check)
    return parts if _keys(model, model.train.terms) <= set(parts["keys"]) else check()


def _keys(model: ModelSettings, losses: dict[str, dict[str, Any]]) -> set[str]:
    """Those that only the chosen parts' classes know."""
    sections = {"backbone": model.backbone.model_extra or {}, **losses}
    return {*(model.model_extra or ()), *(f"{part}.{key}" for part, keys in sections.items() for key in keys)}


def _study_hash(study: Study) -> str:
    return code_hash(["hyperinr.pipeline.study"], [type(study), *study.parts()], without="report")


class _Memo:
    """What earlier runs found, if no source file has changed since."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.code = path, installed_hash(settings.plugins)
        self.found: dict[str, Any] = {}
        with suppress(OSError, ValueError, LookupError):
            self.found = json.loads(path.read_bytes())[self.code]

    def get(self, subject: list[Any], compute: Callable[[], Any]) -> Any:
        key = repr(subject)
        self.found[key] = self.found.get(key) or compute()
        return self.found[key]

    def save(self) -> None:
        write_note(self.path, json.dumps({self.code: self.found}))


def _try_lpips(settings: Settings) -> bool:
    """Whether its weights can be had. The memo keeps no failure."""
    if settings.lpips.backbone == "none" or settings.lpips.weights:  # a named file that fails stops the step
        return True
    from hyperinr.metrics.lpips import load_lpips  # imports torch

    try:
        load_lpips(settings.lpips)
    except HyperinrError:
        return False
    return True


def _remove_unlisted(outputs: Path, listed: Container[str], step: str | None = None) -> None:
    """DVC leaves the output of a stage that is gone. Its cache and .checkpoints still hold a model."""
    for folder in [marker.parent for marker in outputs.glob(f"[!.]*/{MARKER}")]:
        if folder.name not in listed and not foreign_file(folder, step or folder.name):
            shutil.rmtree(folder)
