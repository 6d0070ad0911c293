"""The files under `data.path`, fetched first if it is on S3."""

import logging
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from hyperinr.data.label_table import default_table
from hyperinr.errors import HyperinrError
from hyperinr.io import s3
from hyperinr.io.images.folders import IMAGE_SUFFIXES, visible_files
from hyperinr.io.paths import user_path

logger = logging.getLogger(__name__)


class Listing(NamedTuple):
    root: Path
    images: list[str]
    """Relative to the root, sorted."""
    table: Path | None
    place: str
    """The root as the user gave it, for messages."""
    pair_table: Path | None = None


def local_folder(path: str, scratch: Path) -> Path:
    """A copy from S3 goes to `scratch`, beside the output: that is the disk with room for data."""
    if not s3.is_s3(path):
        return user_path(path)
    sizes = [entry.size for entry in s3.list_objects(path)]
    logger.info(f"Downloading {len(sizes):,} files, which need {describe_bytes(sum(sizes))} of disk for now.")
    s3.download_folder(path, scratch / "source")
    return scratch / "source"


def list_images(root: Path, place: str, labels: str | None = None, *, own_table: bool = False) -> Listing:
    """The table is `labels`, or else with `own_table` the one that the folder holds."""
    names = relative_names(root)
    images = [name for name in names if is_image(name)]
    table = default_table(names) if own_table and not labels else None
    pairs = default_table(names, "pairs") if own_table else None
    others = Counter(
        _suffix(name) or "no extension" for name in names if not is_image(name) and name not in (table, pairs)
    )
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(8))
    if not images:
        raise HyperinrError(
            f"There are no images in {place}" + (f", only other files ({kinds})." if kinds else ".")
        )
    if kinds:
        logger.info(f"Ignoring files that are not in a known image format: {kinds}.")
    found = user_path(s3.local_copy(labels)) if labels else root / table if table else None
    return Listing(root, images, found, place, root / pairs if pairs else None)


def relative_names(root: Path) -> list[str]:
    depth = len(root.parts)
    return ["/".join(path.parts[depth:]) for path in visible_files(root)]


def is_image(name: str) -> bool:
    return _suffix(name) in IMAGE_SUFFIXES


def describe_bytes(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{-(-count // 10**6)} MB"


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path costs ten times as much)
