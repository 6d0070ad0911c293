"""Telling whether a file has changed: quickly by its stamp, and surely by its content."""

import hashlib
import time
from pathlib import Path
from typing import NamedTuple, Self

from hyperinr.errors import HyperinrError, trying_to

CLOCK_TICK = 2  # seconds; the coarsest that a disk's times get


class Stamp(NamedTuple):
    size: int
    modified: int
    inode: int
    changed: int
    """Unlike `modified`, no tool can put this time back. A rename moves it too."""

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)

    @property
    def is_settled(self) -> bool:
        """Whether another edit would be sure to give another stamp."""
        return time.time() - self.changed / 1e9 > CLOCK_TICK


def content_hash(path: Path) -> str:
    if not path.is_file():  # opening a pipe would wait for ever
        raise HyperinrError(f"Cannot read {path}: There is no such file.")
    with trying_to("read", path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
