"""Settings as a component's parameter, with the source of the local plugins that the step uses."""

import base64
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hyperinr import plugins
from hyperinr.errors import UsageError
from hyperinr.pipeline.imports import Files, plugin_files
from hyperinr.pipeline.params import Settings, parse_settings

SOURCES = "sources"
MOST_BYTES = 48_000  # encoded twice, they must fit into one argument of a pod's command: 128 KiB


def encode(tree: dict[str, Any]) -> str:
    """Base64: Kubeflow makes floats of a dict's integers, and rewrites `$(…)` and `python3` in text."""
    files = sorted(local_files(tree.get("plugins", ())).items())
    sources = {name: path.read_bytes().decode("latin-1") for name, path in files}
    packed = zlib.compress(json.dumps(tree | {SOURCES: sources}).encode())
    if len(packed) > MOST_BYTES:
        raise UsageError(
            f"The settings and plugins are too large to travel with a run, at over {MOST_BYTES:,} bytes "
            "compressed. Make the plugins a package, and install it here and in the image."
        )
    return base64.b64encode(packed).decode()


def decode(text: str, folder: Path) -> Settings:
    """The plugins are written to `folder`, and imported."""
    # Settings need a model. Steps that use none are sent none, so that their cache outlives a change to one.
    tree = {"models": {"none": {"train": {"steps": 1}}}} | json.loads(zlib.decompress(base64.b64decode(text)))
    for name, source in tree.pop(SOURCES).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(source.encode("latin-1"))
    return parse_settings(tree, (), folder / "params.yaml", check_models=False)


def local_files(modules: Iterable[str]) -> Files:
    """Those of the plugins that are not installed. The image must hold the others."""
    files = plugin_files(modules).items()
    return {name: path for name, path in files if path.parents[name.count("/")].resolve() in plugins.FOLDERS}
