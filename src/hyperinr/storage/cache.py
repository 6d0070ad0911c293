"""Downloads kept for later runs. The folder can be deleted at any time."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def cached_folder(identity: str, fill: Callable[[Path], object]) -> Path:
    """The folder for `identity`, which must change whenever the content does. `fill` makes it once."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hyperinr"
    folder = root / hashlib.sha256(identity.encode()).hexdigest()[:32]
    if not folder.is_dir():
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root, prefix=".partial-") as draft:
            fill(Path(draft))
            try:
                Path(draft).rename(folder)
            except OSError:
                if not folder.is_dir():  # else another process was first, and may be reading its copy
                    raise
    return folder
