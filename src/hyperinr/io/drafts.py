"""Hidden names for unfinished work, and clearing away what killed processes left under them.

A draft's maker holds a lock beside it, which the system lets go however the process ends.
"""

import hashlib
import os
import platform
import re
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".partial-"
LOCK = "+lock"
THIS_MACHINE = hashlib.sha256(platform.node().encode()).hexdigest()[:8]
# Some shared disks keep each machine's locks apart, so there a free lock proves nothing.
PATIENCE = 7 * 24 * 3600  # seconds that a draft is left alone unless it is known to be abandoned
_STEM = re.compile(rf"{re.escape(PREFIX)}(?:[0-9a-f]{{8}}-)?[0-9a-f]{{12}}(?=$|[.+])")


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """Yield a new hidden path for a file or a folder. Whatever is still there afterwards is removed."""
    from filelock import FileLock  # it imports asyncio, which `hyperinr --help` should not wait for

    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{PREFIX}{THIS_MACHINE}-{uuid.uuid4().hex[:12]}"
    draft, lock = folder / stem, folder / (stem + LOCK)
    try:
        with FileLock(lock):
            try:
                yield draft
            finally:
                _remove(draft)
    finally:
        _remove(lock)


def is_draft(path: Path) -> bool:
    return bool(_STEM.match(path.name))


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts in `folder` whose process has gone."""
    names = defaultdict(set)
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if match := _STEM.match(entry.name):
                names[match[0]].add(entry.name)
    for stem, own in names.items():
        with suppress(OSError):  # it is in use, has just been finished, or is another user's
            _remove_if_abandoned(folder, stem, own)


def _remove_if_abandoned(folder: Path, stem: str, names: set[str]) -> None:
    from filelock import FileLock

    lock = folder / (stem + LOCK)
    lock_tells = lock.name in names and stem.startswith(f"{PREFIX}{THIS_MACHINE}-")
    if lock_tells or all(time.time() - (folder / name).lstat().st_mtime > PATIENCE for name in names):
        with FileLock(lock, blocking=False):
            for name in names - {lock.name}:
                _remove(folder / name)
        _remove(lock)


def _remove(path: Path) -> None:
    with suppress(OSError):  # tidying up must not hide the error that led here
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()
