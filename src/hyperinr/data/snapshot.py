"""A copy of a local folder's images and label table, for DVC to version. The originals are only read."""

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperinr.data.cutting import printable
from hyperinr.data.listing import describe_bytes, list_images
from hyperinr.data.sources.source import Source
from hyperinr.errors import HyperinrError
from hyperinr.io import s3
from hyperinr.io.atomic import whole_file
from hyperinr.io.file_states import Stamp, content_hash
from hyperinr.io.images.folders import visible_files
from hyperinr.io.paths import user_path
from hyperinr.settings.data import DataSettings

logger = logging.getLogger(__name__)

IMAGES, LABELS = "images", "labels"


@dataclass(frozen=True)
class Files:
    paths: Mapping[str, Path]
    """By their names in the copy."""
    digests: Mapping[str, str]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(dict(self.digests), sort_keys=True).encode()).hexdigest()


def can_copy(settings: DataSettings) -> bool:
    return Source.of(settings).is_versioned and not s3.is_s3(settings.path)


def original_files(settings: DataSettings, memo: Path) -> Files:
    listing = list_images(user_path(settings.path), settings.path, settings.labels, own_table=True)
    paths = {f"{IMAGES}/{name}": listing.root / name for name in listing.images}
    if listing.table and not listing.table.is_file():
        raise HyperinrError(f"Cannot read {listing.table}: there is no such file.")
    if listing.table and settings.labels:
        paths[f"{LABELS}/{listing.table.name}"] = listing.table
    elif listing.table:
        paths[f"{IMAGES}/{listing.table.relative_to(listing.root).as_posix()}"] = listing.table
    if listing.pair_table:
        paths[f"{IMAGES}/{listing.pair_table.name}"] = listing.pair_table
    # DVC fails on a name that is not valid Unicode. Prepared data spell it the same way.
    return _hashed({printable(name): path for name, path in paths.items()}, memo)


def copied_files(copy: Path, memo: Path) -> Files:
    paths = visible_files(copy) if copy.is_dir() else ()
    return _hashed({path.relative_to(copy).as_posix(): path for path in paths}, memo)


def update_copy(copy: Path, present: Files, wanted: Files) -> None:
    missing = [name for name, digest in wanted.digests.items() if present.digests.get(name) != digest]
    need = 2 * sum(wanted.paths[name].stat().st_size for name in missing)  # DVC's cache holds them again
    if need > shutil.disk_usage(copy).free:
        raise HyperinrError(
            f"Versioning the images takes {describe_bytes(need)}, more than this disk has free. "
            "To read them where they are, add --in-place to the source stage in dvc.yaml."
        )
    if missing:
        logger.info(
            f"Copying {len(missing):,} files for DVC to version: up to {describe_bytes(need)} of disk."
        )
    for name, path in present.paths.items():
        if wanted.digests.get(name) != present.digests.get(name):
            path.unlink()
    for folder in sorted(filter(Path.is_dir, copy.rglob("*")), reverse=True):
        with suppress(OSError):  # only empty ones go
            folder.rmdir()
    for name in missing:
        with whole_file(copy / name, durable=False) as draft:
            shutil.copyfile(wanted.paths[name], draft)


def read_from_copy(settings: DataSettings, copy: Path) -> DataSettings:
    """The settings that read the copy, if there is one."""
    if not (copy / IMAGES).is_dir():
        return settings
    labels = next(map(str, (copy / LABELS).glob("*")), None)
    return settings.model_copy(update={"path": str(copy / IMAGES), "labels": labels})


def _hashed(paths: Mapping[str, Path], memo: Path) -> Files:
    """`memo` keeps the hashes, so that only files that were touched are read again."""
    known: dict[str, list[Any]] = {}
    found: dict[str, list[Any]] = {}
    with suppress(OSError, ValueError):
        known = json.loads(memo.read_bytes())
    for name, path in paths.items():
        try:
            stamp = [*Stamp.of(path)]
            found[name] = known[name] if known.get(name, [])[:-1] == stamp else [*stamp, content_hash(path)]
        except (OSError, HyperinrError) as error:
            logger.warning(f"Leaving out {path}: {getattr(error, 'strerror', error)}")
    if found != known:
        with suppress(OSError), whole_file(memo, durable=False) as draft:
            draft.write_text(json.dumps(found))
    return Files({name: paths[name] for name in found}, {name: entry[-1] for name, entry in found.items()})
