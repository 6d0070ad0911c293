"""Turn an image into the weights of an implicit neural representation (INR) in one pass."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hyperinr.api.loading import fit, load
    from hyperinr.api.training import train
    from hyperinr.data.sources.source import Source
    from hyperinr.errors import HyperinrError
    from hyperinr.fitting.refinement import refine
    from hyperinr.inr.backbones.backbone import Backbone
    from hyperinr.inr.field import Field
    from hyperinr.io.images.picture import Picture
    from hyperinr.models.hypernetwork import Hypernetwork
    from hyperinr.registry import register
    from hyperinr.settings.section import Section
    from hyperinr.studies.study import Study
    from hyperinr.tasks.task import Task
    from hyperinr.training.losses.loss import Loss

__version__ = "0.2.0"
__all__ = [
    "Backbone",
    "Field",
    "HyperinrError",
    "Hypernetwork",
    "Loss",
    "Picture",
    "Section",
    "Source",
    "Study",
    "Task",
    "fit",
    "load",
    "refine",
    "register",
    "train",
]
_MODULES = {
    "Backbone": "hyperinr.inr.backbones.backbone",
    "Field": "hyperinr.inr.field",
    "HyperinrError": "hyperinr.errors",
    "Hypernetwork": "hyperinr.models.hypernetwork",
    "Loss": "hyperinr.training.losses.loss",
    "Picture": "hyperinr.io.images.picture",
    "Section": "hyperinr.settings.section",
    "Source": "hyperinr.data.sources.source",
    "Study": "hyperinr.studies.study",
    "Task": "hyperinr.tasks.task",
    "fit": "hyperinr.api.loading",
    "load": "hyperinr.api.loading",
    "refine": "hyperinr.fitting.refinement",
    "register": "hyperinr.registry",
    "train": "hyperinr.api.training",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `hyperinr --help` and the quick steps must not pay.
    if name not in _MODULES:
        raise AttributeError(f"module 'hyperinr' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
