"""The source files that some modules can run, found by reading them: nothing is imported."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import hyperinr
from hyperinr import plugins

ROOT = Path(hyperinr.__file__).parent.parent
DATA_SUFFIXES = {".html", ".css", ".json", ".csv", ".txt", ".npy"}
"""Such a file belongs to the module of its own name, or to all in the package whose templates/ hold it."""
Files = dict[str, Path]
"""By their paths below the folder that they are imported from."""


def modules_of(parts: Iterable[type]) -> set[str]:
    """Those that define registered classes and their bases."""
    return {base.__module__ for part in parts for base in part.__mro__ if hasattr(base, "registry")}


def source_files(modules: Iterable[str], *, without: str = "", to_import: bool = False) -> Files:
    """The modules, what they import of hyperinr, their own packages and the project, and their data files.

    Imports in the modules' methods named `without` are left out. So are the registered classes that a
    package imports only to register them, unless the files are wanted `to_import` them elsewhere.
    """
    modules = set(modules)
    tops = {name.partition(".")[0] for name in modules}
    files: Files = {}
    seen: set[tuple[str, bool]] = set()
    waiting = {(name, True) for name in modules}
    while waiting:
        seen.add(entry := waiting.pop())
        name, is_named = entry
        if not (root := _root(name.partition(".")[0], tops)):
            continue
        if "." in name:
            waiting |= {(name.rpartition(".")[0], to_import)} - seen
        # hyperinr's own __init__.py holds only the version and the API's names, which are followed by use.
        if name == "hyperinr" or not (path := plugins.module_file(root, name)):
            continue
        source = _read(path.read_bytes(), name, path.stem == "__init__", without if name in modules else "")
        if source.registers and not is_named:
            continue
        for file in (*path.parent.glob(f"{path.stem}.*"), *_templates(path, root)):
            if file.is_file() and (file == path or file.suffix in DATA_SUFFIXES):
                files[file.relative_to(root).as_posix()] = file
        waiting |= {(found, is_named) for used in source.uses for found in _resolve(used, tops)} - seen
    return files


def plugin_files(modules: Iterable[str]) -> Files:
    """All that importing the modules takes, less hyperinr."""
    files = source_files({name for name in modules if not is_built_in(name)}, to_import=True)
    return {name: path for name, path in files.items() if not name.startswith("hyperinr/")}


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] == "hyperinr"


def _templates(module: Path, root: Path) -> Iterable[Path]:
    return () if module.parent == root else module.parent.glob("templates/*")


def _root(top: str, tops: set[str]) -> Path | None:
    """The folder that a top-level module is imported from; None for a library."""
    if top == "hyperinr":
        return ROOT
    if top and top not in sys.stdlib_module_names and (top in tops or plugins.FOLDERS):
        with suppress(ValueError):  # a module that has no file, such as a notebook's
            if spec := importlib.util.find_spec(top):
                root = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent
                return root if top in tops or root.resolve() in plugins.FOLDERS else None
    return None


def _resolve(used: str, tops: set[str]) -> list[str]:
    """The modules behind a dotted name, which may go on into a module's contents, or end in a wildcard."""
    top, *rest = used.split(".")
    if not (root := _root(top, tops)):
        return []
    if top == "hyperinr" and rest and rest[0] in hyperinr._MODULES:
        return [hyperinr._MODULES[rest[0]]]
    for part in rest:
        if part.endswith("*"):
            return [top, *(f"{top}.{path.stem}" for path in root.joinpath(*top.split(".")).glob(part))]
        if not (part.isidentifier() and _exists(root, f"{top}.{part}")):
            break
        top += f".{part}"
    return [top]


def _exists(root: Path, name: str) -> bool:
    return root.joinpath(*name.split(".")).is_dir() or bool(plugins.module_file(root, name))


class _Source(NamedTuple):
    uses: set[str]
    registers: bool


@cache
def _read(content: bytes, module: str, is_package: bool, without: str) -> _Source:
    package = module if is_package else module.rpartition(".")[0]
    nodes = list(_running(ast.parse(content), without))
    uses, called = set(), set()
    aliases: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            uses |= {alias.name for alias in node.names}
            aliases |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = "." * node.level + (f"{node.module}." if node.module else "")
            uses |= {origin + alias.name for alias in node.names}
        elif isinstance(node, ast.Call):
            called.add(getattr(node.func, "attr", getattr(node.func, "id", "")))
    is_dynamic = bool(called & {"import_module", "__import__"})
    for node in nodes:
        if isinstance(node, ast.Attribute) and (origin := aliases.get(getattr(node.value, "id", ""), "")):
            uses.add(f"{origin}.{node.attr}")
        elif is_dynamic and isinstance(node, ast.Constant | ast.JoinedStr):
            uses.add(_as_name(node, module, package))
    absolute = set()
    for name in uses:
        with suppress(ImportError):  # it would fail at run time, or is no name at all
            absolute.add(importlib.util.resolve_name(name, package))
    return _Source({name for name in absolute if name.partition(".")[0].isidentifier()}, "register" in called)


def _as_name(node: Any, module: str, package: str) -> str:
    """Any text in a module that imports by name may be such a name. What is filled in could be anything."""
    text = ""
    for piece in getattr(node, "values", [node]):
        known = {"__name__": module, "__package__": package}.get(getattr(piece.value, "id", ""))
        if not (known or isinstance(piece, ast.Constant)):
            return f"{text}*"
        text += known or str(piece.value)
    return f"{text}*" if text.endswith(".") and text.strip(".") else text


def _running(tree: ast.AST, without: str) -> Iterator[ast.AST]:
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            waiting += node.orelse
        elif isinstance(node, ast.ClassDef):
            waiting += [child for child in ast.iter_child_nodes(node) if getattr(child, "name", 0) != without]
        else:
            waiting += ast.iter_child_nodes(node)
