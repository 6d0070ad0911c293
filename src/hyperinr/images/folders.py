"""Finding the files of a folder as people keep it."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from hyperinr.errors import HyperinrError

IMAGE_SUFFIXES = frozenset(
    {
        ".png",
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".tif",
        ".tiff",
        ".webp",
        ".bmp",
        ".gif",
        ".pgm",
        ".ppm",
        ".pbm",
        ".pnm",
    }
)
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


def find_images(folder: Path) -> list[Path]:
    """The image files in `folder` and below it, sorted. Hidden files and all other kinds are left out."""
    return find_files(folder, IMAGE_SUFFIXES)


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The visible files with one of the lower-case `suffixes`, in any case, sorted."""
    return [path for path in visible_files(folder) if path.suffix.lower() in suffixes]


def visible_files(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden, sorted. Links are followed, except those that lead in a circle."""
    if not folder.is_dir():
        raise HyperinrError(f"There is no folder at {folder}.")
    return _walk(folder, frozenset())


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:
        return
    with os.scandir(folder) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    for name, is_folder in entries:
        if name.startswith(".") or name in SYSTEM_FOLDERS:
            continue
        if is_folder:
            yield from _walk(folder / name, ancestors | {real})
        else:
            yield folder / name
