"""The settings of a model that is trained outside the pipeline: a preset, a starting model, and changes."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hyperinr.api import model_folder
from hyperinr.data.prepared import PreparedData, is_prepared
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.images.folders import IMAGE_SUFFIXES, visible_files
from hyperinr.images.reading import read_picture
from hyperinr.models.folder import load_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.project.scaffold import source_for_folder
from hyperinr.settings import Settings, load_settings, preset_path
from hyperinr.settings.data import DataSettings
from hyperinr.settings.model import Architecture, ModelSettings
from hyperinr.storage.paths import user_path
from hyperinr.training.recipe import gentle_recipe

DEFAULT_PRESET = "folder"
OTHER_BUDGET = {"train.steps": "train.minutes", "train.minutes": "train.steps"}
SAMPLED_FILES = 16


@dataclass(frozen=True)
class Start:
    """A model to fine-tune, and the folder that holds its record."""

    model: Hypernetwork
    folder: Path

    @classmethod
    def load(cls, name: str) -> Self:
        folder = model_folder(name)
        return cls(load_model(folder), folder)


def single_settings(
    preset: str | None, data: str, changes: Sequence[str], start: Start | None
) -> tuple[str, ModelSettings, DataSettings]:
    """A change may name the model's settings in full, as in params.yaml, or without `models.NAME.`.

    A fine-tune follows its model's recipe, unless a preset is named.
    """
    path = preset_path(preset or DEFAULT_PRESET)
    name = _entry(load_settings(path), start)
    prefix = f"models.{name}."
    overrides = [f"data.source={source_for_folder(preset or DEFAULT_PRESET)}", "data.path=."]
    if start:
        overrides += _overrides(prefix, start.model.architecture.model_dump())
    if start and start.model.input_size:  # a global model takes whole images of one size
        overrides += [f"data.size={start.model.image_size[0]}", f"{prefix}train.crop=null"]
    elif start and not preset:
        overrides.append(f"data.size={_patch_side(data, start.model)}")
    changed = [override for change in changes for override in _change(change, prefix, data, start)]
    settings = load_settings(path, overrides + changed)
    if start and (not preset or start.model.architecture.features):
        side = PreparedData.open(data).manifest.size if is_prepared(Path(data)) else settings.data.size
        recipe = gentle_recipe(start.model, start.folder, load_settings(path).models[name].train, side)
        settings = load_settings(path, overrides + _overrides(f"{prefix}train.", recipe) + changed)
    return name, settings.models[name], settings.data.model_copy(update={"path": data})


def _entry(preset: Settings, start: Start | None) -> str:
    """The first model, or for a fine-tune the first with the same task."""
    alike = (
        name for name, model in preset.models.items() if start and model.task == start.model.architecture.task
    )
    return next(alike, next(iter(preset.models)))


def _overrides(prefix: str, values: Mapping[str, Any]) -> list[str]:
    return [f"{prefix}{key}={json.dumps(value)}" for key, value in values.items()]


def _patch_side(data: str, model: Hypernetwork) -> int:
    """That of the model's own training images, unless a quarter of the folder's would be too small for it."""
    side, folder = model.image_size[0], user_path(data)
    if is_prepared(folder) or not folder.is_dir():
        return side
    paths = [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    sides = []
    for path in paths[:: max(len(paths) // SAMPLED_FILES, 1)]:
        with contextlib.suppress(HyperinrError):  # preparing the data names it
            sides.append(min(read_picture(path).size))
    return max(min(side, sorted(sides)[len(sides) // 4]), 8) if sides else side


def _change(change: str, prefix: str, data: str, start: Start | None) -> list[str]:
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
    other = [f"{prefix}{OTHER_BUDGET[key]}=null"] if key in OTHER_BUDGET and value != "null" else []
    return [*other, ("" if section == "data" else prefix) + key + equals + value]
