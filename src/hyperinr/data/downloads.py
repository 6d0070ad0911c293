"""Public data sets, through torchvision."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from hyperinr.errors import HyperinrError, require_extra

DOWNLOADS = Path("downloads")


def torchvision_set(name: str, root: Path | None, **options: Any) -> Any:
    """Open the copy under `root`, or download one."""
    require_extra("pipeline", "torchvision")
    from torchvision import datasets

    try:
        with contextlib.redirect_stdout(sys.stderr):
            return getattr(datasets, name)(root or DOWNLOADS, download=root is None, **options)
    except Exception as error:  # urllib, requests, gdown and the archive readers share no base class
        if root:
            raise HyperinrError(f"The copy of {name} in {root} is incomplete or damaged.") from error
        cause = " ".join(str(error).split())[:200]
        raise HyperinrError(
            f"Could not download {name} ({cause}). Try again later, or set data.path to a local copy."
        ) from error
