"""A study: settings, a run over models and data, its results, and its section of the report."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from hyperinr.registry import Registry
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.settings.section import Section
from hyperinr.studies.results import Figures, PlainResults, Results

if TYPE_CHECKING:
    import torch

    from hyperinr.data.prepared import PreparedData
    from hyperinr.models.architecture import Architecture
    from hyperinr.models.hypernetwork import Hypernetwork
    from hyperinr.settings.data import DataSettings
    from hyperinr.studies.page.page import Page


@dataclass(frozen=True)
class Context:
    """What a study's run is given."""

    data: "PreparedData"
    """None for a study that needs no models."""
    models: dict[str, "Hypernetwork"]
    """Those of the study's task, frozen and on the device, in the order of params.yaml."""
    device: "torch.device"
    lpips: LpipsSettings
    folder: Path
    """For any further files, which the section finds in `page.folder`."""
    model_folders: Path | None = None
    """Holds a folder for each model, by its name."""


class Needs(NamedTuple):
    """What sizes a study's pod on Kubeflow. None is the same as for rendering the models' fields."""

    arrays: float = 0
    """Bytes that stay in the CPU's memory."""
    tensors: float | None = None
    """Bytes that would be on the GPU, if there were one."""
    is_brief: bool | None = None


class Study(Section):
    """Its fields are its keys in params.yaml. A subclass defines `run`, and imports torch only there."""

    registry: ClassVar[Registry["Study"]] = Registry("study", "hyperinr.studies")
    name: ClassVar[str]
    title: ClassVar[str] = ""
    """The heading of its section; by default, its name."""
    anchor: ClassVar[str] = ""
    """Its section's id, and the first word of its own MLflow run; by default, its name."""
    task: ClassVar[str | None] = "reconstruction"
    """It is given the models of this task, and is skipped if there are none. None is every model."""
    needs_models: ClassVar[bool] = True
    uses_lpips: ClassVar[bool] = False
    """Whether it is given the `lpips` section, and so runs again when that changes."""
    results_type: ClassVar[type[Results]] = PlainResults
    headlines: ClassVar[Mapping[str, str]] = {}
    """The figures that people compare, as patterns of their names, with their meanings; the main one first.

    MLflow's table of runs and metrics.json show them, and a sweep is compared by them.
    """
    baselines: ClassVar[Mapping[str, str]] = {}
    """The figures that are no model's, with their titles. A sweep draws them beside its main figure."""
    sweep_axes: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """For a swept setting, a figure that takes its place on a chart's axis, and that figure's title."""
    summary: ClassVar[str] = ""
    """Describes its own MLflow run, which holds the figures that are not a model's."""

    def run(self, context: Context) -> Results | Figures:
        """An instance of `results_type`, or simply `{model: {name: figure}}`."""
        raise NotImplementedError

    def report(self, results: Any, page: "Page") -> None:
        """Fill the section. By default it is a table of the figures."""
        figures = results.figures()
        names = list(dict.fromkeys(name for row in figures.values() for name in row))
        rows = [[owner, *(row.get(name) for name in names)] for owner, row in figures.items()]
        page.table(self.name, {"Method": "", **dict.fromkeys(names, ".4g")}, rows)
        page.notes(results.notes)

    def main_figures(self, names: Collection[str]) -> list[str]:
        """Those of `names` that are headlines, or all if the study has none."""
        return list(dict.fromkeys(name for key in self.headlines or ["*"] for name in matching(names, key)))

    def parts(self) -> list[type]:
        """Registered classes that `run` finds by name, beside the models' own. Editing one reruns it."""
        return []

    def needs(self, data: "DataSettings", models: Sequence["Architecture"]) -> Needs:
        return Needs()

    @property
    def own_run(self) -> str:
        """Stands where a model's name would, in metrics.json and in MLflow."""
        return f"{self.anchor or self.name} study"
