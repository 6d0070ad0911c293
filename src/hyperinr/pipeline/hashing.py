"""A hash of the code that each step can run, so that a change reruns only what it affects."""

import hashlib
from collections.abc import Iterable

from hyperinr.pipeline import imports
from hyperinr.pipeline.imports import Files, modules_of, source_files
from hyperinr.plugins import named_in_variable

# Not the step around them, whose settings and tracking have no effect on the weights.
TRAINER = ("hyperinr.training.loop", "hyperinr.models.folder", "hyperinr.data.prepared")


def code_hash(modules: Iterable[str], parts: Iterable[type] = (), *, without: str = "") -> str:
    """`parts` are the registered classes that the modules find by name."""
    return files_hash(source_files({*modules, *modules_of(parts)}, without=without))


def training_hash(parts: Iterable[type], more: Iterable[str] = ()) -> str:
    return code_hash([*TRAINER, *more], parts, without="replayed")  # only inference runs that method


def installed_hash(plugins: Iterable[str]) -> str:
    """Of all of hyperinr's source and these plugins', without following an import of the former."""
    files = (file for file in (imports.ROOT / "hyperinr").rglob("*.*") if file.is_file())
    sources = {str(file): file for file in files if file.suffix in {".py", *imports.DATA_SUFFIXES}}
    return files_hash(sources | imports.plugin_files([*plugins, *named_in_variable()]))


def files_hash(files: Files) -> str:
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        content = path.read_bytes()
        if path.suffix != ".safetensors":
            content = content.replace(b"\r\n", b"\n")  # git on Windows changes line ends
        digest.update(f"{name} {len(content)}\n".encode() + content)
    return digest.hexdigest()
