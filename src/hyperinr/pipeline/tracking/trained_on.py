"""Which images a model trained on, as hashes, so that it is never compared on them."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from hyperinr.data.prepared import MANIFEST, PreparedData, source_file
from hyperinr.pipeline.tracking.workspace import project_folder


def training_marks(names: Iterable[str], images: np.ndarray) -> np.ndarray:
    """Hashes of the files' names and the images' pixels: one outlasts a new cut, the other a new name."""
    files, size = set(map(source_file, names)), images.shape[1]
    marks = [_mark(text.encode()) for file in files for text in (file, f"{file} at {size}")]
    return np.unique(np.array([*marks, *(_mark(image.tobytes()) for image in images)], np.uint64))


def unseen_rows(data: PreparedData, marks: np.ndarray) -> list[int]:
    """The validation images from files that the model with these marks did not train on."""
    known, files = set(marks.tolist()), [source_file(name) for name in data.names("validation")]
    seen = {file for file in files if _mark(file.encode()) in known}
    # A file that also gives training images is split by region, which is the same at the same size.
    by_region = seen & set(map(source_file, data.names("train")))
    seen -= {file for file in by_region if _mark(f"{file} at {data.manifest.size}".encode()) in known}
    images = zip(files, data.images("validation"), strict=True)
    seen |= {file for file, image in images if _mark(image.tobytes()) in known}
    return [row for row, file in enumerate(files) if file not in seen]


def marks_from_dvc_cache(data_hash: str) -> np.ndarray | None:
    """For a version that carries no marks: those of the prepared data with this hash, if DVC has them."""
    if not (cache := _dvc_cache()):
        return None
    for listing in cache.glob("*/*.dir"):
        with suppress(OSError, LookupError, ValueError):  # another kind of folder, or one not pulled whole
            hashes = {entry["relpath"]: entry["md5"] for entry in json.loads(listing.read_bytes())}
            manifest, names, images = (
                cache / hashes[name][:2] / hashes[name][2:]
                for name in (MANIFEST, "train.names.json", "train.npy")
            )
            if json.loads(manifest.read_bytes())["content_hash"] == data_hash:
                return training_marks(json.loads(names.read_bytes()), np.load(images, mmap_mode="r"))
    return None


def _dvc_cache() -> Path | None:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    with suppress(DvcException), Repo(str(project_folder())) as repository:
        return Path(repository.cache.local.path)
    return None


def _mark(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])
