"""params.yaml as a whole: reading it, presets and overrides."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator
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
    def _models_fit_the_data(self) -> Self:
        if len({name.lower() for name in self.models}) < len(self.models):
            raise ValueError(
                "the names under models must differ in more than case, since they become folders"
            )
        for name, model in self.models.items():
            side = min(self.data.size, model.train.crop or self.data.size)
            if model.task == "super_resolution" and side < 2 * model.scale:
                raise ValueError(f"models.{name}.scale leaves too little of a {side} px image")
            if model.train.ssim_weight and side < 16:
                raise ValueError(f"models.{name}.train.ssim_weight needs images of at least 16 px")
            is_patched = model.task == "reconstruction" and model.layout == "local"
            if is_patched and model.cell > side:
                raise ValueError(f"models.{name}.cell is larger than the {side} px images that it trains on")
            if is_patched and model.latent > 3 * model.patch**2:
                raise ValueError(
                    f"models.{name}.latent is more than the {3 * model.patch**2} numbers in a patch"
                )
        return self


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_path(name: str) -> Path:
    if name not in preset_names():
        raise UsageError(f"There is no preset {name!r}; choose from {', '.join(preset_names())}.")
    return PRESETS / f"{name}.yaml"


def load_settings(path: Path, overrides: Iterable[str] = ()) -> Settings:
    """Read and check a params.yaml. Each override is `dotted.key=value`."""
    try:
        tree = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if not isinstance(tree, dict):
        raise UsageError(f"{path} must hold sections such as `data:` and `models:`.")
    for override in overrides:
        _override(tree, override)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise UsageError(f"{path}: " + "; ".join(map(_describe, error.errors()))) from error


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


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        schema = Settings.model_json_schema()
        known = {name for part in [schema, *schema["$defs"].values()] for name in part.get("properties", ())}
        close = difflib.get_close_matches(str(problem["loc"][-1]), known - {problem["loc"][-1]}, n=1)
        return f"{key} is not a setting" + (f" (did you mean {close[0]}?)" if close else "")
    message = problem["msg"].removeprefix("Value error, ")
    if not isinstance(problem["input"], dict):
        message += f", not {problem['input']!r}"
    return f"{key}: {message}" if key else message
