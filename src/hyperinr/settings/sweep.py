"""A model's entry in which lists stand for values, as one model for each combination of them."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hyperinr.errors import UsageError
from hyperinr.registry import PLUGIN_PARTS
from hyperinr.settings.section import LONGEST_NAME, NAME

MOST_MODELS = 1000
SEED = "train.seed"
DEEPEST = 4  # train.loss.TERM.key
# The built-in parts' settings that take a list. Asking their classes would import torch.
LIST_SETTINGS = {
    ("global", "head_widths"): list[float],
    ("local", "synthesis_blocks"): list[int],
    ("local", "analysis_blocks"): list[int],
}
Keys = tuple[str, ...]


@dataclass(frozen=True)
class SweepPoint:
    entry: str
    """The name in params.yaml."""
    values: dict[str, Any]
    """By dotted key, in the order of params.yaml. A swept section, such as `backbone`, gives dicts."""

    @property
    def name(self) -> str:
        """From its own values alone, so that it stays when others are added."""
        keys = sorted(self.values, key=lambda key: (key == SEED, key))
        words = [_words(key.removeprefix("train.").replace(".", "_"), self.values[key]) for key in keys]
        name = "-".join([self.entry, *words])
        if re.fullmatch(NAME, name):
            return name
        digest = hashlib.sha256(json.dumps([self.entry, self.values], sort_keys=True, default=str).encode())
        plain = "-".join(re.findall(r"\w+", name, re.ASCII))
        return f"{plain[: LONGEST_NAME - 9]}-{digest.hexdigest()[:8]}"

    def __str__(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.values.items())


def expand(entry: str, keys: Any, most: int = MOST_MODELS) -> Iterator[tuple[SweepPoint | None, Any]]:
    """Each model's point and keys. An entry that sweeps nothing gives itself, with no point."""
    axes = dict(_axes(entry, keys, keys, ()))
    for path, listed in axes.items():
        if not listed:
            raise UsageError(f"models.{entry}.{'.'.join(path)} is an empty list: give it a value to sweep")
    if (count := math.prod(map(len, axes.values()))) > most:
        raise UsageError(
            f"models.{entry} makes {count:,} models, and a project can have {MOST_MODELS:,} in all"
        )
    for values in itertools.product(*axes.values()):
        chosen, changed = dict(zip(axes, values, strict=True)), keys
        for path, value in chosen.items():
            changed = _with(changed, path, value)
        point = SweepPoint(entry, {".".join(path): value for path, value in chosen.items()})
        yield point if axes else None, changed


def _axes(name: str, entry: Any, value: Any, path: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    if isinstance(value, dict) and len(path) < DEEPEST:
        for key in filter(lambda key: isinstance(key, str), value):
            yield from _axes(name, entry, value[key], (*path, key))
    elif isinstance(value, list) and path and not _takes(entry, path, value):
        for section in filter(lambda one: isinstance(one, dict), value):
            for inner, _ in _axes(name, _with(entry, path, section), section, path):
                raise UsageError(
                    f"models.{name}.{'.'.join(inner)} is a list within a list of sections: "
                    "to sweep it, give that section a model of its own"
                )
        yield path, value


def _takes(entry: dict[str, Any], path: Keys, value: list[Any]) -> bool:
    """Whether the list is one value of that setting."""
    if len(path) == 1:
        chosen = [entry.get("layout", "local"), entry.get("task")]
    else:
        chosen = [entry["backbone"].get("kind") if path[0] == "backbone" else path[-2]]
    parts = [name for choice in chosen for name in (choice if isinstance(choice, list) else [choice])]
    types = LIST_SETTINGS | {
        (part.name, key): field.annotation
        for part in PLUGIN_PARTS
        for key, field in getattr(part, "Settings", part).model_fields.items()
    }
    for (part, key), annotation in types.items():
        if key == path[-1] and part in parts:
            with suppress(ValidationError):
                TypeAdapter(annotation).validate_python(value)
                return True
    return False


def _with(section: dict[str, Any], path: Keys, value: Any) -> dict[str, Any]:
    return section | {path[0]: _with(section[path[0]], path[1:], value) if path[1:] else value}


def _words(key: str, value: Any) -> str:
    """A text names itself, as in `siren`. A number follows its key, as in `latent96` or `hold0p5`."""
    if isinstance(value, dict):
        order = sorted(value, key=lambda inner: (not isinstance(value[inner], str), str(inner)))
        return "-".join(_words(str(inner), value[inner]) for inner in order) or key
    if isinstance(value, list):
        return key + "x".join(_words("", one) for one in value)
    if isinstance(value, bool) or value is None:
        return f"{key}-{json.dumps(value)}"
    if isinstance(value, int | float):
        return key + repr(value).removesuffix(".0").replace(".", "p")
    return str(value)
