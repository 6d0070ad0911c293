"""Paths as users type them, and as native libraries take them."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
