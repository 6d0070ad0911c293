"""A hash of the installed code that each step can run, so that a change reruns only what it affects."""

import ast
import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def code_hash(step: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(step_files(step)):
        content = path.read_bytes().replace(b"\r\n", b"\n")  # git on Windows changes line ends
        digest.update(f"{path.relative_to(PACKAGE).as_posix()} {len(content)}\n".encode() + content)
    return digest.hexdigest()


def step_files(step: str) -> set[Path]:
    """The step's module, all that it imports from the package, and the templates beside those."""
    modules: set[Path] = set()
    waiting = {PACKAGE / "steps" / f"{step}.py"}
    while waiting:
        modules |= waiting
        waiting = {imported for module in waiting for imported in _imports(module)} - modules
    templates = {
        path for folder in {module.parent for module in modules} for path in folder.glob("templates/*")
    }
    return modules | templates


@cache
def _imports(module: Path) -> set[Path]:
    names = []
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)]
    # Not the package's own __init__.py, which names the whole API but imports it only on request.
    stems = [PACKAGE.joinpath(*name.split(".")[1:]) for name in names if name.startswith("hyperinr.")]
    return {
        path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()
    }
