"""params.yaml as a whole: reading it, presets and overrides."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator
from ruamel.yaml import YAML, YAMLError

from hyperinr.errors import UsageError
from hyperinr.settings.analysis import (
    EvaluateSettings,
    LpipsSettings,
    ProbeSettings,
    ReportSettings,
    SuperresSettings,
)
from hyperinr.settings.cluster import ClusterSettings
from hyperinr.settings.data import DataSettings
from hyperinr.settings.fitting import FitSettings
from hyperinr.settings.model import ModelSettings
from hyperinr.settings.refinement import RefineSettings
from hyperinr.settings.section import Name, Section
from hyperinr.settings.tracking import TrackingSettings

PRESETS = Path(__file__).parent.parent / "presets"


class Settings(Section):
    project: Name = "hyperinr"
    """Names the MLflow experiment and the registered models."""
    data: DataSettings = DataSettings()
    models: dict[Name, ModelSettings] = Field(min_length=1)
    lpips: LpipsSettings = LpipsSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    refine: RefineSettings = RefineSettings()
    probe: ProbeSettings = ProbeSettings()
    superres: SuperresSettings = SuperresSettings()
    fit: FitSettings = FitSettings()
    report: ReportSettings = ReportSettings()
    tracking: TrackingSettings = TrackingSettings()
    cluster: ClusterSettings = ClusterSettings()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({name.lower() for name in self.models}) < len(self.models):
            raise ValueError(
                "the names under models must differ in more than case, since they become folders"
            )
        return self


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_path(name: str) -> Path:
    if name not in preset_names():
        raise UsageError(f"There is no preset {name!r}; choose from {', '.join(preset_names())}.")
    return PRESETS / f"{name}.yaml"


def load_settings(path: Path, overrides: Iterable[str] = (), *, check_models: bool = True) -> Settings:
    """Read and check a params.yaml. Each override is `dotted.key=value`.

    Checking the models' own keys fills in their defaults. It imports torch, which some steps do without.
    """
    return parse_settings(read_tree(path), overrides, str(path), check_models=check_models)


def read_tree(path: Path) -> dict[str, Any]:
    try:
        tree = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if not isinstance(tree, dict):
        raise UsageError(f"{path} must hold sections such as `data:` and `models:`.")
    return tree


def parse_settings(
    tree: dict[str, Any], overrides: Iterable[str], origin: str, *, check_models: bool = True
) -> Settings:
    tree = dict(tree)
    for override in overrides:
        _override(tree, override)
    try:
        settings = Settings.parse(tree)
        if not check_models:
            return settings
        from hyperinr.training.setup import Setup

        size, entries = settings.data.size, settings.models.items()
        models = {name: Setup.of(entry, size, f"models.{name}.").settings for name, entry in entries}
    except UsageError as error:
        raise UsageError(f"{origin}: {error}") from error
    return settings.model_copy(update={"models": models})


def _parse(text: bytes | str, origin: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)  # YAML 1.2, as DVC reads it: 1e-4 is a number
    except YAMLError as error:
        raise UsageError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from error


def _override(tree: dict[str, Any], override: str) -> None:
    key, equals, value = override.partition("=")
    if not equals:
        raise UsageError(f"Write a setting as KEY=VALUE, not {override!r}.")
    *parents, leaf = key.split(".")
    for parent in parents:
        child = tree.get(parent) or {}
        if not isinstance(child, dict):
            raise UsageError(f"Cannot set {key}: {parent} is a value, not a section.")
        tree[parent] = tree = dict(child)  # a copy, since YAML anchors share their sections
    tree[leaf] = _parse(value, key)
