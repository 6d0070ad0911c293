"""A hash of the code that each step can run, so that a change reruns only what it affects."""

import hashlib
from collections.abc import Iterable

from hyperinr.pipeline.imports import Files, modules_of, source_files

# Not the step around them, whose settings and tracking have no effect on the weights.
TRAINER = ("hyperinr.training.loop", "hyperinr.models.folder", "hyperinr.data.prepared")


def code_hash(modules: Iterable[str], parts: Iterable[type] = (), *, without: str = "") -> str:
    """`parts` are the registered classes that the modules find by name."""
    return files_hash(source_files({*modules, *modules_of(parts)}, without=without))


def training_hash(parts: Iterable[type]) -> str:
    return code_hash(TRAINER, parts)


def files_hash(files: Files) -> str:
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        content = path.read_bytes().replace(b"\r\n", b"\n")  # git on Windows changes line ends
        digest.update(f"{name} {len(content)}\n".encode() + content)
    return digest.hexdigest()
