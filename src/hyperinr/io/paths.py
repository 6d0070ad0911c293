"""Paths as users type them, and as native libraries take them."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hyperinr.errors import UsageError

# One slash, since Path drops the second. One letter is a drive.
_URL = re.compile(r"[a-z][a-z0-9+.:-]+:/", re.IGNORECASE)


def refuse_url(path: str | os.PathLike[str], allowed: str = "a local path") -> None:
    """Taken for a path, s3://bucket/out would be a local folder named `s3:`."""
    text = path if isinstance(path, str) else Path(path).as_posix()
    if _URL.match(text):
        raise UsageError(f"{text} is a URL, and only {allowed} works here.")


def user_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a typo such as ~photos)


@contextmanager
def utf8_name(path: Path) -> Iterator[str]:
    """A name for `path` that native libraries accept, even if it comes from an archive in an old encoding."""
    if not re.search("[\udc80-\udcff]", str(path)):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "link.png")
        link.symlink_to(path.absolute())
        yield str(link)
