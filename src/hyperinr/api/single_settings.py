"""The settings of a model that is trained outside the pipeline: a preset, a starting model, and changes."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hyperinr.data.prepared import PreparedData, is_prepared
from hyperinr.data.sources.source import Source
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.folders import IMAGE_SUFFIXES, visible_files
from hyperinr.io.images.reading import read_picture
from hyperinr.io.paths import user_path
from hyperinr.models.architecture import Architecture
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.pipeline.params import Settings, load_settings, parse_settings, preset_path, read_tree
from hyperinr.pipeline.scaffold import source_for_folder
from hyperinr.settings.data import DataSettings
from hyperinr.settings.model import SPECIAL_TRAIN_KEYS, ModelSettings
from hyperinr.training.recipe import Start

DEFAULT_PRESET = "folder"
OTHER_BUDGET = {"train.steps": "train.minutes", "train.minutes": "train.steps"}
SAMPLED_FILES = 16


def single_settings(
    preset: str | None,
    data: str,
    changes: Sequence[str],
    start: Start | None,
    prepared: PreparedData | None = None,
) -> tuple[str, ModelSettings, DataSettings]:
    """A change may name the model's settings in full, as in params.yaml, or without `models.NAME.`.

    A fine-tune follows its model's recipe, unless a preset is named. That depends on the `prepared` data.
    """
    path = preset_path(preset or DEFAULT_PRESET)
    tree, entries = read_tree(path), load_settings(path).models
    name = _entry(entries, start)
    prefix = f"models.{name}."
    changed = [override for change in changes for override in _change(change, prefix, data, start)]
    chosen = dict(override.partition("=")[::2] for override in changed).get("data.source")
    source = Source.registry.find(chosen or source_for_folder(preset or DEFAULT_PRESET), "data.source")
    tree["data"] = source.own_keys(tree.get("data") or {})  # the preset may have another source's keys
    overrides = [f"data.source={source.name}", "data.path=."]
    if start and start.model.input_size:  # it takes whole images of one size
        overrides += [f"data.size={start.model.image_size[0]}"]
    elif start and not preset:
        overrides.append(f"data.size={prepared.size if prepared else _patch_side(data, start.model)}")

    def parsed(entry: dict[str, Any], later: Sequence[str], *, check_models: bool = True) -> Settings:
        return parse_settings(
            tree | {"models": {name: entry}}, [*overrides, *later], path, check_models=check_models
        )

    # The preset's keys give way where they do not apply to the chosen task, hypernetwork or backbone.
    entry = tree["models"][name]
    draft = parsed(entry, changed, check_models=False)
    kinds: dict[str, Any] = {"task": draft.models[name].task, "layout": draft.models[name].layout}
    kinds["backbone"] = entry.get("backbone", {}) | {"kind": draft.models[name].backbone.kind}
    architecture = (
        start.model.architecture if start else Architecture.parse(entry | kinds, prefix, strict=False)
    )
    heeded = architecture.task.train_keys | architecture.hypernetwork.train_keys
    train = {
        key: value for key, value in entry["train"].items() if key in heeded or key not in SPECIAL_TRAIN_KEYS
    }
    if start and not preset:
        recipe = (
            start.recipe(prepared.size, prepared.pair_scale) if prepared else start.recipe(draft.data.size)
        )
        train = {key: train.get(key) for key in ("steps", "minutes")} | recipe
    elif start:
        train |= start.model.fine_tuning
    written = architecture.dump() if start else _kept(entry, architecture.dump())
    settings = parsed(written | {"train": train}, changed)
    return name, settings.models[name], settings.data.model_copy(update={"path": data})


def _entry(models: Mapping[str, ModelSettings], start: Start | None) -> str:
    """The first model, or for a fine-tune the first with the same task."""
    alike = (name for name, model in models.items() if start and model.task == start.model.task.name)
    return next(alike, next(iter(models)))


def _kept(entry: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `entry` that `known` has too."""
    return {
        key: _kept(value, known[key]) if isinstance(value, dict) else value
        for key, value in entry.items()
        if key in known
    }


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
    if key == "data.path" or section in Settings.model_fields.keys() - {"data"}:
        raise UsageError(
            f"Cannot set {key}: --set changes data.* (but not its path) and the model's own keys."
        )
    if start and section not in ("data", "train"):
        raise UsageError(f"Fine-tuning keeps the model's architecture, so {key} cannot change.")
    other = [f"{prefix}{OTHER_BUDGET[key]}=null"] if key in OTHER_BUDGET and value != "null" else []
    return [*other, ("" if section == "data" else prefix) + key + equals + value]
