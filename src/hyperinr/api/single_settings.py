"""The settings of a model that is trained outside the pipeline: a preset, a starting model, and changes."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hyperinr.data.listing import is_image, relative_names
from hyperinr.data.pair_names import match_names
from hyperinr.data.prepared import is_prepared
from hyperinr.data.sources.source import Source
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.reading import read_picture
from hyperinr.io.paths import user_path
from hyperinr.models.architecture import Architecture
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.pipeline.params import Settings, parse_settings, preset_path, read_tree
from hyperinr.pipeline.scaffold import source_for_folder
from hyperinr.settings.data import DataSettings
from hyperinr.settings.model import SPECIAL_TRAIN_KEYS, ModelSettings
from hyperinr.settings.sweep import expand
from hyperinr.tasks.super_resolution import SuperResolution
from hyperinr.training.recipe import Start

DEFAULT_PRESET = "folder"
OTHER_BUDGET = {"train.steps": "train.minutes", "train.minutes": "train.steps"}
SAMPLED_FILES = 16


def preset_start(preset: str | None) -> str | None:
    """The model that a preset's first entry fine-tunes, if it does."""
    return next(iter(read_tree(preset_path(preset or DEFAULT_PRESET))["models"].values())).get("from")


def single_settings(
    preset: str | None,
    data: str,
    changes: Sequence[str],
    start: Start | None,
    size: int | None = None,
    pair_scale: int | None = None,
) -> tuple[str, ModelSettings, DataSettings]:
    """A change may name the model's settings in full, as in params.yaml, or without `models.NAME.`.

    `size` and `pair_scale` are those of the prepared data, once known. The entry is the first that suits the
    start or the pairs. A fine-tune follows its model's recipe, unless a preset has another.
    """
    path = preset_path(preset or DEFAULT_PRESET)
    tree = read_tree(path)
    entries = {name: dict(next(expand(name, keys))[1]) for name, keys in tree["models"].items()}
    tasks = {name: keys.get("task", "reconstruction") for name, keys in entries.items()}
    is_open = pair_scale and not any(change.startswith("task=") for change in changes)
    wanted = start.model.task.name if start else SuperResolution.name if is_open else None
    name = next((name for name in tasks if tasks[name] == wanted), next(iter(tasks)))
    entry, prefix = entries[name], f"models.{name}."
    follows_recipe = entry.pop("from", None) or not preset
    changed = [override for change in changes for override in _change(change, prefix, data, start)]
    chosen = dict(override.partition("=")[::2] for override in changed).get("data.source")
    source = Source.registry.find(chosen or source_for_folder(preset or DEFAULT_PRESET), "data.source")
    tree["data"] = source.own_keys(tree.get("data") or {}) | {"source": source.name, "path": "."}
    if start and (follows_recipe or start.model.input_size):
        tree["data"]["size"] = size or patch_side(data, start.model)

    def parsed(keys: dict[str, Any], *, check_models: bool) -> tuple[ModelSettings, DataSettings]:
        settings = parse_settings(tree | {"models": {name: keys}}, changed, path, check_models=check_models)
        if name not in settings.models:
            raise UsageError(
                "--set takes one value for a setting. A list makes a sweep, which the pipeline runs."
            )
        return settings.models[name], settings.data.model_copy(update={"path": data})

    # The preset's keys give way where they do not apply to the chosen task, hypernetwork or backbone.
    draft, images = parsed(entry, check_models=False)
    backbone = entry.get("backbone", {}) | {"kind": draft.backbone.kind}
    kinds = {"task": draft.task, "layout": draft.layout, "backbone": backbone}
    architecture = (
        start.model.architecture if start else Architecture.parse(entry | kinds, prefix, strict=False)
    )
    unheeded = set(SPECIAL_TRAIN_KEYS) - architecture.task.train_keys - architecture.hypernetwork.train_keys
    train = {key: value for key, value in entry["train"].items() if key not in unheeded}
    if start and follows_recipe:
        budget = {key: train.get(key) for key in ("steps", "minutes")}
        train = start.recipe(images.size, pair_scale) | (train if preset else budget)
    elif start:
        train |= start.model.fine_tuning
    written = architecture.dump() if start else _kept(entry, architecture.dump())
    return name, *parsed(written | {"train": train}, check_models=True)


def _kept(entry: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `entry` that `known` has too."""
    return {
        key: _kept(value, known[key]) if isinstance(value, dict) else value
        for key, value in entry.items()
        if key in known
    }


def patch_side(data: str, model: Hypernetwork) -> int:
    """That of the model's own training images, unless a quarter of the folder's would be too small for it."""
    side, folder = model.image_size[0], user_path(data)
    if model.input_size or is_prepared(folder) or not folder.is_dir():
        return side
    names = list(filter(is_image, relative_names(folder)))
    paths = [folder / name for name in sorted({pair.target for pair in match_names(names, None)[0]}) or names]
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
    if section == "from":
        raise UsageError("Name the model to fine-tune with --from.")
    if start and section not in ("data", "train"):
        raise UsageError(f"Fine-tuning keeps the model's architecture, so {key} cannot change.")
    other = [f"{prefix}{OTHER_BUDGET[key]}=null"] if key in OTHER_BUDGET and value != "null" else []
    return [*other, ("" if section == "data" else prefix) + key + equals + value]
