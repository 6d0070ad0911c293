"""How OpenImageIO is called."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import OpenImageIO as oiio

# Callers spread files over threads or forked processes, and a pool of its own would not survive a fork.
oiio.attribute("threads", 1)


def straight_alpha(spec: oiio.ImageSpec) -> oiio.ImageSpec:
    """Keep colour apart from alpha; by default the library multiplies them, which loses colour."""
    spec.attribute("oiio:UnassociatedAlpha", 1)
    return spec


@contextmanager
def scratch_path(suffix: str = ".png") -> Iterator[Path]:
    """A temporary name: from Python, the library reads and writes only named files."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / f"image{suffix}"
