"""The model that `from` names, wherever it lies, and the settings that follow from it."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io import s3
from hyperinr.io.paths import user_path
from hyperinr.models.files import MODEL_FILE, RECORD_FILE
from hyperinr.models.shipped import SHIPPED, shipped_names
from hyperinr.pipeline.hashing import files_hash
from hyperinr.pipeline.tracking.workspace import project_folder
from hyperinr.settings.model import ModelSettings

if TYPE_CHECKING:
    from hyperinr.pipeline.params import Settings
    from hyperinr.training.recipe import Start
    from hyperinr.training.setup import Setup

REGISTERED = "models:/"
PIN = "#sha256="  # after a source, the digest that its files must have


@dataclass(frozen=True)
class Fetched:
    source: str
    """As it was named, but with a registered model's version in place of its alias."""
    folder: Path

    @cached_property
    def digest(self) -> str:
        """Of the weights and of the record, which holds the recipe."""
        return files_hash({path.name: path for path in self.folder.iterdir()})

    def open(self) -> "Start":
        from hyperinr.training.recipe import Start  # imports torch

        return Start.open(self.folder)


def model_folder(name: str, root: Path = Path()) -> Path:
    """For a shipped model's name, an s3:// URI, or a path that may be relative to `root`."""
    if s3.is_s3(name):
        path = s3.local_copy(name)
    elif name in shipped_names() and not (root / name / MODEL_FILE).exists():
        return SHIPPED / name
    elif not (path := root / user_path(name)).exists():
        raise HyperinrError(
            f"There is no model {name!r}: give a model folder, an s3:// URI, models:/NAME@ALIAS "
            f"or a shipped model ({', '.join(shipped_names())})."
        )
    return path.parent if path.name == MODEL_FILE else path


@contextmanager
def fetched_starts(settings: "Settings", models: Iterable[str]) -> Iterator[dict[str, Fetched]]:
    """A copy of the start of each of these models that has one. A source is read once."""
    by_source: dict[str, Fetched] = {}
    starts = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in models:
            if source := settings.models[name].start:
                try:
                    if source not in by_source:
                        by_source[source] = _fetch(source, settings, Path(scratch, name))
                except HyperinrError as error:
                    error.args = (f"models.{settings.entry_of(name)}.from: {error}",)
                    raise
                starts[name] = by_source[source]
        yield starts


def setup_of(
    settings: "Settings", name: str, start: "Start | None", size: int, pair_scale: int | None = None
) -> "Setup":
    """The model, checked. With a start, it has that one's architecture, and its recipe under `train`."""
    from hyperinr.training.setup import Setup  # imports torch

    model, where = settings.models[name], f"models.{settings.entry_of(name)}."
    if start:
        own, architecture = model.model_dump(mode="json", exclude_unset=True), start.model.architecture.dump()
        train = start.recipe(size, pair_scale) | own.pop("train")
        if key := _differing({key: own[key] for key in own if key != "from"}, architecture):
            raise UsageError(f"{where}{key}: fine-tuning keeps the architecture of `from`, so leave it out")
        model = ModelSettings.parse(architecture | {"train": train}, where)
    return Setup.of(model, size, where, pair_scale)


def _fetch(named: str, settings: "Settings", folder: Path) -> Fetched:
    source, _, pinned = named.partition(PIN)
    if source.startswith(REGISTERED):
        from hyperinr.pipeline.tracking.fetch import fetch_model

        found = folder.with_suffix(".registered")
        source = fetch_model(source, settings.tracking.uri, found)
    else:
        found = model_folder(source, project_folder())
        if found.resolve().is_relative_to((project_folder() / "outputs").resolve()):
            raise UsageError(f"the pipeline replaces {source}: name a copy, or the registered model.")
    if not (found / MODEL_FILE).is_file():
        raise HyperinrError(f"{source} is not a model folder: it has no {MODEL_FILE}.")
    folder.mkdir()
    for file in filter(Path.is_file, [found / MODEL_FILE, found / RECORD_FILE]):
        shutil.copyfile(file, folder / file.name)
    fetched = Fetched(source, folder)
    if pinned and fetched.digest != pinned:
        raise HyperinrError(f"{source} is not the model that it was when the pipeline was compiled.")
    return fetched


def _differing(keys: dict[str, Any], known: dict[str, Any]) -> str | None:
    for key, value in keys.items():
        if isinstance(value, dict) and isinstance(known.get(key), dict):
            if inner := _differing(value, known[key]):
                return f"{key}.{inner}"
        elif key not in known or known[key] != value:
            return key
    return None
