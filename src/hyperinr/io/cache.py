"""Downloads kept for later runs. The folder can be deleted at any time."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from hyperinr.io.drafts import draft_in, remove_abandoned


def cached_folder(identity: str, fill: Callable[[Path], object]) -> Path:
    """The folder for `identity`, which must change whenever the content does. `fill` makes it once."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hyperinr"
    folder = root / hashlib.sha256(identity.encode()).hexdigest()[:32]
    if not folder.is_dir():
        remove_abandoned(root)
        with draft_in(root) as draft:
            draft.mkdir(mode=0o700)  # it may hold what only this user's credentials can fetch
            fill(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # else another process was first, and may be reading its copy
                    raise
    return folder
