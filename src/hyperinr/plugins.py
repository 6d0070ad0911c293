"""Importing users' modules, which register their parts. Only settings or a variable ever name one."""

import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from hyperinr.errors import UsageError

VARIABLE = "HYPERINR_PLUGINS"
FOLDERS: list[Path] = []
"""Where plugins were looked for. The modules there are the user's own, and not installed."""


def import_plugins(names: Iterable[str], folders: Sequence[Path]) -> None:
    """Each name is a module or package, in one of the `folders` or installed."""
    folders = [folder.resolve() for folder in folders]
    for name in names:
        if not all(map(str.isidentifier, name.split("."))) or name.endswith(".py"):
            raise UsageError(f"A plugin is named as in an import, such as my_module, not {name!r}.")
        for folder in folders:
            if folder not in FOLDERS:
                FOLDERS.append(folder)
            if str(folder) not in sys.path:
                sys.path.append(str(folder))  # last, so that a project's files hide no library
        importlib.invalidate_caches()
        try:
            found = getattr(importlib.import_module(name), "__file__", None)
        except ModuleNotFoundError as error:
            if f"{name}.".startswith(f"{error.name}."):
                raise UsageError(f"The plugin {name} is neither in {folders[0]} nor installed.") from error
            raise UsageError(f"The plugin {name} needs {error.name}, which is not installed.") from error
        own = next(filter(None, (module_file(folder, name) for folder in folders)), None)
        if own and not (found and Path(found).read_bytes() == own.read_bytes()):
            raise UsageError(f"The plugin {own} has the name of another module: rename it.")


def named_in_variable() -> list[str]:
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


def module_file(root: Path, name: str) -> Path | None:
    stem = root.joinpath(*name.split("."))
    return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)
