"""What only the classes of the models' parts can tell about a run.

Importing them imports torch, which takes longer than all the rest of compiling. So the answer is kept for
these settings and this code.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from hyperinr.io.cache import cached_folder
from hyperinr.pipeline.hashing import installed_hash
from hyperinr.pipeline.imports import is_built_in, modules_of
from hyperinr.pipeline.kubeflow.sizing import MEASURED_MIB, PodSize, pod_size
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.starts import fetched_starts, setup_of
from hyperinr.settings.model import ModelSettings

FILE = "survey.json"


class Survey(BaseModel):
    models: dict[str, ModelSettings]
    """Checked, with every default and what `from` gives."""
    model_plugins: dict[str, set[str]]
    study_plugins: dict[str, set[str]]
    """Those of the parts that a study finds by name."""
    pods: dict[str, PodSize]
    """By step."""


def survey(settings: Settings) -> Survey:
    """Any `from` must be pinned, since the start is not looked at again."""
    pods = settings.cluster.model_dump(include={"train", "analysis", "other"})
    identity = json.dumps([installed_hash(settings.plugins), settings.tree() | {"cluster": pods}])
    folder = cached_folder(identity, lambda folder: _write(settings, folder / FILE))
    return Survey.model_validate_json((folder / FILE).read_bytes())


def plugins_of(parts: Iterable[type]) -> set[str]:
    return {name for name in modules_of(parts) if not is_built_in(name)}


def _write(settings: Settings, path: Path) -> None:
    studies = settings.chosen_studies()
    with fetched_starts(settings, settings.models) as starts:
        setups = {
            name: setup_of(
                settings, name, starts[name].open() if name in starts else None, settings.data.size
            )
            for name in settings.models
        }
    whole = settings.with_models({name: setup.settings for name, setup in setups.items()})
    steps = [*(step for step in MEASURED_MIB if step != "study"), *studies]
    found = Survey(
        models=whole.models,
        model_plugins={name: plugins_of(setup.parts) for name, setup in setups.items()},
        study_plugins={name: plugins_of(study.parts()) for name, study in studies.items()},
        pods={step: pod_size(whole, step) for step in steps},
    )
    path.write_text(found.model_dump_json(), encoding="utf-8")
