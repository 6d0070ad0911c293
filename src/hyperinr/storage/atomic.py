"""Files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _hidden_sibling(path: Path, suffix: str = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.parent / f".partial-{uuid.uuid4().hex[:12]}{suffix}"


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path with the same extension to write to; it replaces `path` if the block succeeds.

    `durable` waits for the disk, so that the file also survives a power cut.
    """
    draft = _hidden_sibling(path, path.suffix)
    try:
        yield draft
        if durable:
            _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path`, with all that is in it, if the block succeeds."""
    path = path.resolve()
    draft, replaced = _hidden_sibling(path), _hidden_sibling(path)
    draft.mkdir()
    try:
        yield draft
        for file in draft.rglob("*"):
            if file.is_file():
                _flush(file)
        if path.exists():
            path.rename(replaced)
        draft.rename(path)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
