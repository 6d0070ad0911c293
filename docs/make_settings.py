"""Write docs/settings.md from the settings' classes and the presets: python docs/make_settings.py"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, get_args, get_origin

from pydantic_core import to_jsonable_python

import hyperinr
from hyperinr.pipeline.params import ReportSettings, Settings, preset_names
from hyperinr.settings.cluster import ClusterSettings, Resources
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.settings.model import TrainSettings
from hyperinr.settings.tracking import TrackingSettings

PAGE = Path(__file__).with_name("settings.md")
TEMPLATE = """\
<!-- Written by docs/make_settings.py -->
# Settings

Each key of `params.yaml`, as `key=default`. One that does not apply is refused.

```yaml
data: {{source: folder, path: /data/photos}}
models:
  upscaler: {{task: super_resolution, train: {{steps: 2000}}}}
```

## Presets

`hyperinr init DIR --preset NAME` writes one, with a first line that says what it is for:
{presets}.

## Project

{project}

## Data

Under `data`:

{data}

## Models

Under `models.NAME`, with `reconstruction` and `local` as defaults. A list [sweeps](experiments.md) a key.

`from=null` A model to fine-tune: shipped, a folder, `s3://` or `models:/NAME@ALIAS`.

{models}

Under `models.NAME.backbone`, with `siren` as default:

{backbones}

Under `models.NAME.train`:

{training}

Under `models.NAME.train.loss.TERM`:

{losses}

## Studies

Each has its own section, which `false` leaves out. Plugins' go under `studies`.

{studies}

## Cluster

Under `cluster`. `POD` is `train` (one GPU by default), `analysis` (the studies) or `other`.

{cluster}
"""

ASIDE = re.compile(r", (which|since|as it|so that|at about) [^`;.]*(?=[;.]( |$))| \(\w+ et al\., \d+\)")


def gist(docstring: str) -> str:
    """Its first sentence, and any that says what null means. The others are advice."""
    first, *others = re.split(r"(?<=\.) (?=[A-Z`])", " ".join(docstring.split()))
    return " ".join([first, *(one for one in others if re.search("null|without it|by default", one.lower()))])


class Key(NamedTuple):
    name: str
    default: str
    meaning: str


def keys(section: type, prefix: str = "", without: Iterable[str] = ()) -> Iterator[Key]:
    for name, field in section.model_fields.items():
        if name in without:
            continue
        # A class that only narrows a key keeps its base's words for it.
        inherited = (getattr(base, "model_fields", {}).get(name) for base in section.__mro__)
        words = gist(next(one.description for one in inherited if one and one.description))
        words = ASIDE.sub("", words)
        value = "required" if field.is_required() else field.get_default(call_default_factory=True)
        quoted = json.dumps(to_jsonable_python(value), separators=(",", ": "))
        default = re.sub(r'"(.*?)"', lambda text: text[0] if "," in text[1] else text[1], quoted)
        kinds = (field.annotation, *get_args(field.annotation))
        options = [one for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)]
        others = [f"`{one}`" for one in options if one != value and f"`{one}`" not in words]
        meaning = (
            words
            + f" {'Also' if len(others) < len(options) else 'Choose'} {', '.join(others)}." * bool(others)
        )
        yield Key(prefix + (field.alias or name), default, meaning)


def lines(*rows: str) -> str:
    return "\\\n".join(rows)  # Markdown's line break


def listed(*some: Key, title: str = "", above: Iterable[Key] = ()) -> str:
    """A key whose meaning stands `above` gets only its default."""
    known = {(key.name, key.meaning) for key in above}
    again = [f"`{key.name}={key.default}`" for key in some if (key.name, key.meaning) in known]
    new = [f"`{name}={default}` {meaning}" for name, default, meaning in some if (name, meaning) not in known]
    return lines(*filter(None, [title, *new, again and f"As above: {', '.join(again)}."]))


def choices(base: type, choice: str) -> str:
    """The keys that all share, then each built-in class, the simplest first, with those that it adds."""
    shared = list(keys(getattr(base, "Settings", base)))
    parts = {name: part for name, part in base.registry.items() if part.__module__.startswith("hyperinr.")}
    blocks, above = [listed(*shared)], list(shared)
    for name, part in sorted(parts.items(), key=lambda item: len(item[1].__mro__)):
        own = [key for key in keys(getattr(part, "Settings", part)) if key not in shared]
        title = f"**`{choice}{name.partition('/')[0]}`** {gist(part.__doc__.splitlines()[0])}"
        blocks.append(listed(*own, title=title, above=above))
        above += own
    return "\n\n".join(filter(None, blocks))


def page() -> str:
    project = keys(Settings, without=Settings.model_fields.keys() - {"project", "plugins"})
    others = {"tracking.": TrackingSettings, "report.": ReportSettings, "lpips.": LpipsSettings}
    cluster = keys(ClusterSettings, without=("train", "analysis", "other"))
    return TEMPLATE.format(
        presets=", ".join(f"`{name}`" for name in preset_names()),
        project=listed(
            *project, *(key for prefix, section in others.items() for key in keys(section, prefix))
        ),
        data=choices(hyperinr.Source, "source="),
        models=choices(hyperinr.Task, "task=") + "\n\n" + choices(hyperinr.Hypernetwork, "layout="),
        backbones=choices(hyperinr.Backbone, "kind="),
        training=listed(*keys(TrainSettings)),
        losses=choices(hyperinr.Loss, ""),
        studies=choices(hyperinr.Study, ""),
        cluster=listed(*cluster, *keys(Resources, "POD.")),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
