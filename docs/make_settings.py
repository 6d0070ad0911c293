"""Write docs/settings.md from the settings' classes and the presets: python docs/make_settings.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

import hyperinr
from hyperinr.pipeline.params import ReportSettings, Settings, preset_names, preset_path
from hyperinr.settings.cluster import ClusterSettings, Resources
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.settings.model import TrainSettings
from hyperinr.settings.tracking import TrackingSettings

PAGE = Path(__file__).with_name("settings.md")
TEMPLATE = """\
<!-- Written by docs/make_settings.py, from the docstrings in the code. -->
# Settings

`params.yaml` holds every setting, for DVC and Kubeflow alike. A key that is mistyped, or does not apply to
the chosen part, is refused before any work.

```yaml
data: {{source: folder, path: /data/photos, size: 64}}
models:
  encoder: {{latent: 192, train: {{minutes: 10}}}}
  upscaler: {{task: super_resolution, scale: 4, train: {{steps: 2000, loss: l1}}}}
fit: false
```

## Presets

`hyperinr init DIR --preset NAME` starts from one.

| preset | for |
|---|---|
{presets}

## Project

{project}

## Data

Under `data`:

{data}

## Models

Under `models.NAME`. The defaults are `reconstruction` and `local`.

{models}

Under `models.NAME.backbone`. The default is `siren`.

{backbones}

Under `models.NAME.train`:

{training}

Under `models.NAME.train.loss.TERM`:

{losses}

## Studies

Each has a section of its name, which `false` leaves out. Those of plugins go under `studies`.

{studies}

## Cluster

Under `cluster`, for [Kubeflow](kubernetes.md). `POD` is `train`, which has one GPU by default; `analysis`,
for the studies; or `other`.

{cluster}
"""


def rows(section: type, prefix: str = "", without: tuple[str, ...] = ()) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if name in without:
            continue
        # A class that only narrows a key keeps its base's words for it.
        inherited = (getattr(base, "model_fields", {}).get(name) for base in section.__mro__)
        words = next(one.description for one in inherited if one and one.description)
        value = "required" if field.is_required() else field.get_default(call_default_factory=True)
        default = json.dumps(to_jsonable_python(value))
        kinds = (field.annotation, *get_args(field.annotation))
        choices = [f"`{one}`" for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)]
        meaning = " ".join(words.split()) + f" One of {', '.join(choices)}." * (
            len(choices) > 1 and choices[-1] not in words
        )
        yield f"| `{prefix}{name}` | `{default.replace(chr(34), '')}` | {meaning} |"


def table(*lines: str) -> str:
    return "\n".join(["| key | default | meaning |", "|---|---|---|", *lines])


def choices(base: type, key: str) -> Iterator[str]:
    """The keys that all share, then each built-in class with those that it adds or changes."""
    shared = list(rows(getattr(base, "Settings", base)))
    yield from shared
    for name, part in base.registry.items():
        if part.__module__.startswith("hyperinr."):
            title = key.format(name.partition("/")[0])
            yield f"| **`{title}`** | | {part.__doc__.splitlines()[0]} |"
            yield from (row for row in rows(getattr(part, "Settings", part)) if row not in shared)


def preset_row(name: str) -> str:
    first_line = preset_path(name).read_text(encoding="utf-8").splitlines()[0]
    return f"| `{name}` | {first_line.removeprefix('# ').partition(' Set data.path')[0]} |"


def page() -> str:
    project = rows(Settings, without=tuple(Settings.model_fields.keys() - {"project", "plugins"}))
    others = {"tracking.": TrackingSettings, "report.": ReportSettings, "lpips.": LpipsSettings}
    cluster = rows(ClusterSettings, without=("train", "analysis", "other"))
    return TEMPLATE.format(
        presets="\n".join(map(preset_row, preset_names())),
        project=table(
            *project, *(row for prefix, section in others.items() for row in rows(section, prefix))
        ),
        data=table(*choices(hyperinr.Source, "source: {}")),
        models=table(*choices(hyperinr.Task, "task: {}"), *choices(hyperinr.Hypernetwork, "layout: {}")),
        backbones=table(*choices(hyperinr.Backbone, "kind: {}")),
        training=table(*rows(TrainSettings)),
        losses=table(*choices(hyperinr.Loss, "{}")),
        studies=table(*choices(hyperinr.Study, "{}")),
        cluster=table(*cluster, *rows(Resources, "POD.")),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
