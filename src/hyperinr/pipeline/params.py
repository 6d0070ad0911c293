"""params.yaml as a whole: reading it, presets and overrides."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator
from ruamel.yaml import YAML, YAMLError

from hyperinr.errors import UsageError
from hyperinr.pipeline.starts import setup_of
from hyperinr.pipeline.tracking.workspace import project_folder
from hyperinr.plugins import import_plugins
from hyperinr.settings.cluster import ClusterSettings
from hyperinr.settings.data import DataSettings
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.settings.model import ModelSettings
from hyperinr.settings.section import NAME, Name, Section
from hyperinr.settings.sweep import MOST_MODELS, SweepPoint, expand
from hyperinr.settings.tracking import TrackingSettings
from hyperinr.studies import STANDARD

if TYPE_CHECKING:
    from hyperinr.studies.study import Study

PRESETS = Path(__file__).parent.parent / "presets"
OTHER_STAGES = ("source", "code", "fingerprint", "prepare", "train", "gather", "report", "register")
SWEPT = "swept"  # in a tree whose models are already expanded, their points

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
    """The models to train, by name. A list in place of a value makes one model for each of its values."""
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
    _points: dict[str, SweepPoint] = PrivateAttr(default_factory=dict)

    def sweep_of(self, model: str) -> SweepPoint | None:
        return self._points.get(model)

    def entry_of(self, model: str) -> str:
        """The name that params.yaml has for a model, or for its sweep."""
        return point.entry if (point := self.sweep_of(model)) else model

    @property
    def entries(self) -> dict[str, list[str]]:
        """The names in params.yaml, each with its models."""
        entries: dict[str, list[str]] = {}
        for model in self.models:
            entries.setdefault(self.entry_of(model), []).append(model)
        return entries

    def with_models(self, models: Mapping[str, ModelSettings]) -> Self:
        """With these in place of the models of their names."""
        return self.model_copy(update={"models": {**self.models, **models}})

    def tree(self, models: Iterable[str] | None = None) -> dict[str, Any]:
        """As JSON that reads back the same, with all models or only those named."""
        names = list(self.models if models is None else models)
        return self.model_dump(mode="json", exclude={"models"}) | {
            "models": {  # a default that was written out would override the start's value
                name: self.models[name].model_dump(mode="json", exclude_unset=bool(self.models[name].start))
                for name in names
            },
            SWEPT: {name: vars(point) for name in names if (point := self.sweep_of(name))},
        }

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

    @model_validator(mode="wrap")
    @classmethod
    def _expand_sweeps(cls, tree: Any, validate: Callable[[Any], Self]) -> Self:
        if not (isinstance(tree, dict) and isinstance(tree.get("models"), dict)):
            return validate(tree)
        tree = dict(tree)
        if SWEPT in tree:
            points = {name: SweepPoint(**point) for name, point in tree.pop(SWEPT).items()}
        else:
            tree["models"], points = _expanded(tree["models"])
        settings = validate(tree)
        settings._points = points
        return settings

    @model_validator(mode="after")
    def _studies_have_free_names(self) -> Self:
        for name in self.studies:
            if name in STANDARD:
                raise ValueError(f"studies.{name}: this study has its section at the top level, as `{name}:`")
            if name in OTHER_STAGES:
                raise ValueError(f"studies.{name}: a step of the pipeline has that name")
        return self


def _expanded(entries: dict[Any, Any]) -> tuple[dict[str, ModelSettings], dict[str, SweepPoint]]:
    models: dict[str, ModelSettings] = {}
    points = {}
    owners = {str(entry).lower(): entry for entry in entries}  # names become folders
    for entry, written in entries.items():
        if owners[str(entry).lower()] != entry:
            raise UsageError(
                "the names under models must differ in more than case, since they become folders"
            )
        if not re.fullmatch(NAME, str(entry)):
            raise UsageError(f"models.{entry}: a name has up to 63 letters, digits, - and _")
        for point, keys in expand(str(entry), written, MOST_MODELS - len(models)):
            name = point.name if point else str(entry)
            if point:
                if (owner := owners.get(name.lower())) == entry:
                    raise UsageError(f"models.{entry} lists a value twice, and so would train {name} twice")
                if owner is not None:
                    raise UsageError(f"models.{entry} and models.{owner} both name a model {name}")
                owners[name.lower()], points[name] = entry, point
            models[name] = ModelSettings.parse(keys, f"models.{entry}.")
    return models, points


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
    the defaults of the models that have no `from`. That imports torch, which some steps do without.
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
        new = [name for name, model in settings.models.items() if not model.start]
        return settings.with_models(
            {name: setup_of(settings, name, None, settings.data.size).settings for name in new}
        )
    except UsageError as error:
        raise UsageError(f"{origin}: {error}") from error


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
