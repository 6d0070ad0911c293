"""Finding backbones, hypernetworks, tasks, losses, studies and data sources by name."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cached_property
from typing import Any

from hyperinr.errors import UsageError

PLUGIN_PARTS: list[Any] = []
"""The registered classes that are not built in."""


class Registry[Part]:
    """The classes of one kind. The built-in ones are the modules of a package, so no list names them."""

    def __init__(self, noun: str, package: str) -> None:
        self.noun, self._package = noun, package
        self._classes: dict[str, type[Part]] = {}

    def add(self, name: str, part: type[Part]) -> None:
        if not part.__module__.startswith(self._package):
            self._import_built_ins()  # so that a clash is found whichever is imported first
        earlier = self._classes.get(name, part)
        if (earlier.__module__, earlier.__qualname__) != (part.__module__, part.__qualname__):
            raise UsageError(f"The {self.noun} {name!r} is already defined in {earlier.__module__}.")
        self._classes[name] = part

    def get(self, name: str) -> type[Part] | None:
        if name not in self._classes and name in self._modules:  # its own module is quicker than all
            importlib.import_module(f"{self._package}.{name}")
        if name not in self._classes:
            self._import_built_ins()
        return self._classes.get(name)

    def find(self, name: str, key: str) -> type[Part]:
        """`key` is the setting that gave the name."""
        if (part := self.get(name)) is None:
            raise UsageError(
                f"{key}: there is no {self.noun} {name!r}; choose from {', '.join(self.names())}, "
                "or load the plugin that defines it"
            )
        return part

    def names(self) -> list[str]:
        """Less variants, whose names are `name/variant`."""
        self._import_built_ins()
        return sorted(name for name in self._classes if "/" not in name)

    def items(self) -> list[tuple[str, type[Part]]]:
        self._import_built_ins()
        return sorted(self._classes.items())

    @cached_property
    def _modules(self) -> list[str]:
        return [
            module.name for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        ]

    def _import_built_ins(self) -> None:
        for module in self._modules:
            importlib.import_module(f"{self._package}.{module}")


def register[PartClass: type[Any]](name: str) -> Callable[[PartClass], PartClass]:
    """Decorates a class, so that settings can choose it by `name`. Its base class says what it is."""

    def add(part: PartClass) -> PartClass:
        part.registry.add(name, part)
        part.name = name.partition("/")[0]
        if part.__module__.partition(".")[0] != __package__:
            PLUGIN_PARTS.append(part)
        return part

    return add
