"""Finding the files of a folder as people keep it."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from hyperinr.errors import HyperinrError

logger = logging.getLogger(__name__)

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
        ".heic",
        ".heif",
        ".hif",
        ".avif",
        ".bmp",
        ".gif",
        ".pgm",
        ".ppm",
        ".pbm",
        ".pnm",
    }
)
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def visible_files(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden, sorted. Links are followed, except those that lead in a circle."""
    if not folder.is_dir():
        raise HyperinrError(f"There is no folder at {folder}.")
    return _walk(folder, frozenset())


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, _is_folder(entry)) for entry in listing)
    except OSError as error:
        if not ancestors:
            raise
        logger.warning("Leaving out the folder %s: %s.", folder, error.strerror)
        return
    for name, is_folder in entries:
        if is_hidden(name):
            continue
        if is_folder:
            yield from _walk(folder / name, ancestors | {real})
        else:
            yield folder / name


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # os.path.isdir answers for a link that leads in a circle, where the entry raises.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
