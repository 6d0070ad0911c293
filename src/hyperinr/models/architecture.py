"""A model's task, backbone and hypernetwork, found by their names and given their settings."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from hyperinr.errors import UsageError
from hyperinr.inr.backbones.backbone import Backbone
from hyperinr.inr.field import Size
from hyperinr.io.images.levels import FULL_RANGE, Levels
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import TrainSettings
from hyperinr.settings.section import Section, suggestion
from hyperinr.tasks.task import Task


@dataclass(frozen=True)
class Architecture:
    task: Task
    backbone: Backbone
    hypernetwork: type[Hypernetwork]
    settings: Any
    """The hypernetwork's own."""

    @classmethod
    def parse(cls, entry: Mapping[str, Any], where: str = "", *, strict: bool = True) -> Self:
        """From a model's entry less `train`. Messages begin with `where`.

        Without `strict`, keys that do not apply are dropped. Stored models can hold such keys.
        """
        keys, backbone_keys = dict(entry), dict(entry.get("backbone") or {})
        keys.pop("backbone", None)
        layout = keys.pop("layout", "local")
        if layout == "local" and keys.get("features") is True:  # another way to write `layout: features`
            layout = "features"
        if keys.get("features") is (layout == "features"):
            del keys["features"]
        task = Task.registry.find(keys.pop("task", "reconstruction"), f"{where}task")
        backbone = Backbone.registry.find(backbone_keys.pop("kind", "siren"), f"{where}backbone.kind")
        layouts = Hypernetwork.registry
        if task.needs_own_model and not layouts.get(f"{layout}/{task.name}"):
            raise UsageError(f"{where}layout: there is no {layout} hypernetwork for {task.name}; use local")
        model = (
            layouts.get(f"{layout}/{task.name}")
            or (layouts.get(f"{layout}/residual") if task.is_residual else None)
            or layouts.find(layout, f"{where}layout")
        )
        taken = [*task.model_fields, *model.Settings.model_fields, "task", "layout", "backbone", "train"]
        if twice := {key for key in taken if taken.count(key) > 1}:
            raise UsageError(
                f"{where}{min(twice)} means two things to {layout} {task.name}: rename one of them"
            )
        if strict:
            _refuse_others(keys, [task, model.Settings], where, f"{layout} {task.name}")
            _refuse_others(backbone_keys, [backbone], f"{where}backbone.", backbone.name)
        architecture = cls(
            task.parse(task.own_keys(keys), where),
            backbone.parse(backbone.own_keys(backbone_keys), f"{where}backbone."),
            model,
            model.Settings.parse(model.Settings.own_keys(keys), where),
        )
        if problem := model.objection(architecture):
            raise UsageError(f"{where.rstrip('.') or 'The model'}: {problem}")
        return architecture

    def __hash__(self) -> int:
        return hash(json.dumps(self.dump()))  # settings may hold lists

    def dump(self) -> dict[str, Any]:
        """The entry with all its defaults, as JSON."""
        return {
            "task": self.task.name,
            "layout": self.hypernetwork.name,
            "backbone": {"kind": self.backbone.name, **self.backbone.model_dump(mode="json")},
            **self.task.model_dump(mode="json"),
            **self.settings.model_dump(mode="json"),
        }

    def build(self, channels: int, image_size: Size, levels: Levels = FULL_RANGE) -> Hypernetwork:
        """With random weights. `image_size` and `levels` are those of the images that it is to give back."""
        return self.hypernetwork(self, channels, image_size, levels)


def _refuse_others(keys: Mapping[str, Any], sections: list[type[Section]], where: str, chosen: str) -> None:
    known = [key for section in sections for key in section.model_fields]
    for key in keys:
        if key not in known:
            hint = suggestion(str(key), [*known, "task", "layout", "backbone", "train", "kind"])
            hint = ": it belongs under train" if key in TrainSettings.model_fields else hint
            hint = hint or f", which takes {', '.join(known) or 'none'}"
            raise UsageError(f"{where}{key} is not a setting of {chosen}{hint}")
