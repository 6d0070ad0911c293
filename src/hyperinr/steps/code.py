"""A hash of the installed code that each step can run, so that a change reruns only what it affects."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.errors import UsageError
from hyperinr.settings import Settings
from hyperinr.steps.catalogue import STEPS
from hyperinr.storage.atomic import whole_file
from hyperinr.storage.paths import user_path
from hyperinr.storage.s3 import is_s3

PACKAGE = Path(__file__).parent.parent


def run(settings: Settings, output: Path) -> None:
    """Write STEP.txt for each step. Those of `prepare` also stand for the files that it reads."""
    weights = settings.lpips.weights if settings.lpips.backbone != "none" else None
    is_local = weights and not (is_s3(weights) or settings.cluster.is_mounted(weights))
    if weights and is_local and not user_path(weights).is_file():
        raise UsageError(f"lpips.weights: there is no file at {weights}.")
    for step in STEPS:
        lines = [code_hash(step), *([source_fingerprint(settings.data)] if step == "prepare" else [])]
        with whole_file(output / f"{step}.txt", durable=False) as draft:
            draft.write_bytes("".join(f"{line}\n" for line in lines).encode())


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
