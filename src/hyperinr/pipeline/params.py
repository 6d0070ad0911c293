"""params.yaml as a whole: reading it, presets and overrides."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator
from ruamel.yaml import YAML, YAMLError

from hyperinr.errors import UsageError
from hyperinr.pipeline.tracking.workspace import project_folder
from hyperinr.plugins import import_plugins
from hyperinr.settings.cluster import ClusterSettings
from hyperinr.settings.data import DataSettings
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.settings.model import ModelSettings
from hyperinr.settings.section import Name, Section
from hyperinr.settings.tracking import TrackingSettings
from hyperinr.studies import STANDARD

if TYPE_CHECKING:
    from hyperinr.studies.study import Study

PRESETS = Path(__file__).parent.parent / "presets"
OTHER_STAGES = ("source", "code", "fingerprint", "prepare", "train", "gather", "report", "register")

StudyEntry = dict[str, Any] | Literal[False]
"""The keys of the study's class, or false to leave the study out."""


class ReportSettings(Section):
    title: str | None = Field(None, min_length=1, max_length=200)
    """The page's heading; null is the project's name."""


class Settings(Section):
    project: Name = "hyperinr"
    """Names the MLflow experiment and the registered models."""
    plugins: list[str] = []
    """Modules to import first, beside params.yaml or installed. They register your own parts."""
    data: DataSettings = DataSettings()
    """The images."""
    models: dict[Name, ModelSettings] = Field(min_length=1)
    """The models to train, by name."""
    lpips: LpipsSettings = LpipsSettings()
    """The perceptual metric, for the studies that measure it."""
    evaluate: StudyEntry = {}
    """The study of one-pass reconstruction; false leaves it out."""
    refine: StudyEntry = {}
    """The study of refinement; false leaves it out."""
    probe: StudyEntry = {}
    """The linear probe; false leaves it out."""
    superres: StudyEntry = {}
    """The study of super-resolution; false leaves it out."""
    fit: StudyEntry = {}
    """The single-image study; false leaves it out."""
    studies: dict[Name, StudyEntry] = {}
    """Further studies by name, such as those of plugins, each with its keys."""
    report: ReportSettings = ReportSettings()
    """The HTML report."""
    tracking: TrackingSettings = TrackingSettings()
    """MLflow."""
    cluster: ClusterSettings = ClusterSettings()
    """Where and how the Kubeflow pipeline runs."""

    @property
    def study_entries(self) -> dict[str, StudyEntry]:
        """With those that are left out, for which DVC still has a stage."""
        return {name: getattr(self, name) for name in STANDARD} | self.studies

    def chosen_studies(self) -> dict[str, "Study"]:
        """Those that run, checked, in the report's order."""
        from hyperinr.studies.study import Study

        return {
            name: Study.registry.find(name, "studies").parse(
                keys, f"{'studies.' * (name in self.studies)}{name}."
            )
            for name, keys in self.study_entries.items()
            if keys is not False
        }

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, field: ValidationInfo) -> Any:
        """In place of Section's, since a study can be false."""
        if field.field_name == "studies" and isinstance(value, dict):
            return {name: _as_entry(entry) for name, entry in value.items()}
        return _as_entry(value) if field.field_name in STANDARD else value

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({name.lower() for name in self.models}) < len(self.models):
            raise ValueError(
                "the names under models must differ in more than case, since they become folders"
            )
        for name in self.studies:
            if name in STANDARD:
                raise ValueError(f"studies.{name}: this study has its section at the top level, as `{name}:`")
            if name in OTHER_STAGES:
                raise ValueError(f"studies.{name}: a step of the pipeline has that name")
        return self


def _as_entry(value: Any) -> Any:
    if not isinstance(value, dict | bool | None):
        raise ValueError("expected the study's settings, or false")
    return {} if value is None or value is True else value


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_path(name: str) -> Path:
    if name not in preset_names():
        raise UsageError(f"There is no preset {name!r}; choose from {', '.join(preset_names())}.")
    return PRESETS / f"{name}.yaml"


def load_settings(path: Path, overrides: Iterable[str] = (), *, check_models: bool = True) -> Settings:
    """Read and check a params.yaml. Each override is `dotted.key=value`.

    Its plugins are imported first. `check_models` also checks the keys of each model and study, and fills in
    the models' defaults. That imports torch, which some steps do without.
    """
    return parse_settings(read_tree(path), overrides, path, check_models=check_models)


def read_tree(path: Path) -> dict[str, Any]:
    try:
        tree = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if not isinstance(tree, dict):
        raise UsageError(f"{path} must hold sections such as `data:` and `models:`.")
    return tree


def parse_settings(
    tree: dict[str, Any], overrides: Iterable[str], origin: Path, *, check_models: bool = True
) -> Settings:
    tree = dict(tree)
    for override in overrides:
        _override(tree, override)
    try:
        if isinstance(names := tree.get("plugins"), list):
            # An experiment's copy of the project lacks the files that git does not track.
            import_plugins(map(str, names), [origin.parent, project_folder() / origin.parent])
        settings = Settings.parse(tree)
        if not check_models:
            return settings
        settings.chosen_studies()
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
