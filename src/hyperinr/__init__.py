"""Turn an image into the weights of an implicit neural representation (INR) in one pass."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hyperinr.api.loading import compress as compress
    from hyperinr.api.loading import fit as fit
    from hyperinr.api.loading import load as load
    from hyperinr.api.training import train as train
    from hyperinr.data.sources.source import Source as Source
    from hyperinr.errors import HyperinrError as HyperinrError
    from hyperinr.fitting.refinement import refine as refine
    from hyperinr.inr.backbones.backbone import Backbone as Backbone
    from hyperinr.inr.field import Field as Field
    from hyperinr.io.images.picture import Picture as Picture
    from hyperinr.models.hypernetwork import Hypernetwork as Hypernetwork
    from hyperinr.registry import register as register
    from hyperinr.settings.section import Section as Section
    from hyperinr.studies.study import Study as Study
    from hyperinr.tasks.task import Task as Task
    from hyperinr.training.losses.loss import Loss as Loss

__version__ = "0.3.0"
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
    "compress": "hyperinr.api.loading",
    "fit": "hyperinr.api.loading",
    "load": "hyperinr.api.loading",
    "refine": "hyperinr.fitting.refinement",
    "register": "hyperinr.registry",
    "train": "hyperinr.api.training",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `hyperinr --help` and the quick steps must not pay.
    if name not in _MODULES:
        raise AttributeError(f"module 'hyperinr' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
