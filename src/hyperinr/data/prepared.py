"""A prepared data set: memory-mapped images in three splits, and a manifest."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import BaseModel

from hyperinr.errors import HyperinrError

if TYPE_CHECKING:
    from torch import Tensor

    from hyperinr.io.images.levels import Levels

FORMAT = "hyperinr prepared data"
VERSION = 2  # adds pairs; data without them are written as version 1
MANIFEST = "manifest.json"
SPLITS = ("train", "validation", "test")
UNLABELLED = -1
LEVELS_PIXELS = 2**22
PAIR_SCALES = range(2, 17)
INPUTS = ".inputs"  # in the names of the arrays that hold the pairs' low-resolution halves

Rows = slice | Sequence[int] | np.ndarray


class Manifest(BaseModel, frozen=True):
    format: str = FORMAT
    version: int = 1
    source: str
    counts: dict[str, int]
    """Images in each split."""
    content_hash: str
    """SHA-256 over the arrays and the names."""
    size: int
    """Side of the square images."""
    channels: Literal[1, 3]
    depth: Literal[8, 16]
    classes: list[str]
    """The name of each label; empty when the data have no classes."""
    attributes: list[str] = []
    """The names of yes-or-no labels, which stand in place of classes."""
    pair_scale: int | None = None
    """For real pairs: each image is a target, and has an input that is this many times smaller."""
    whole_images: list[str]
    """Names of the test images that are also kept uncut."""
    notes: list[str]
    """Sentences for the report: what the images and classes are, or why there are no labels."""
    skipped: dict[str, int]
    """How many files were left out, by reason; skipped.json names them."""


def hash_content(folder: Path) -> str:
    """What `Manifest.content_hash` holds for an intact data set."""
    total = hashlib.sha256()
    for path in sorted([*folder.glob("*.npy"), *folder.glob("*.names.json")]):
        with path.open("rb") as file:
            total.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def source_file(name: str) -> str:
    """The file of a prepared image, whose name is `file` or `file@x,y`."""
    return re.sub(r"@\d+,\d+$", "", name)


def is_prepared(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / "train.npy").is_file()


@dataclass(frozen=True)
class PreparedData:
    """Each split is stored in a fixed shuffled order, so its first N images are a fair sample."""

    folder: Path
    manifest: Manifest
    _images: dict[str, np.ndarray]

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        if not (folder / MANIFEST).is_file():
            raise HyperinrError(f"{folder} holds no prepared data: it has no {MANIFEST}.")
        try:
            header = json.loads((folder / MANIFEST).read_bytes())
            if header["version"] > VERSION:
                raise HyperinrError(
                    f"{folder} has data format {header['version']}, and this hyperinr reads up to "
                    f"{VERSION}: upgrade hyperinr."
                )
            manifest = Manifest.model_validate(header)
            sides = {"": manifest.size}
            sides |= {INPUTS: manifest.size // manifest.pair_scale} if manifest.pair_scale else {}
            images = {}
            for split, (part, side) in product(SPLITS, sides.items()):
                images[split + part] = array = np.load(folder / f"{split}{part}.npy", mmap_mode="r")
                if array.shape != (manifest.counts[split], side, side, manifest.channels):
                    raise ValueError(f"{split}{part}.npy does not match the manifest")
        except (EOFError, FileNotFoundError, LookupError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            raise HyperinrError(f"The data in {folder} are damaged ({cause}): prepare them again.") from error
        return cls(folder, manifest, images)

    def in_colour(self) -> Self:
        """Grey data with their one channel repeated, for a colour model."""
        images = {
            split: np.broadcast_to(array, (*array.shape[:3], 3)) for split, array in self._images.items()
        }
        return type(self)(self.folder, self.manifest.model_copy(update={"channels": 3}), images)

    @property
    def size(self) -> int:
        return self.manifest.size

    @property
    def channels(self) -> int:
        return self.manifest.channels

    @property
    def content_hash(self) -> str:
        return self.manifest.content_hash

    @property
    def pair_scale(self) -> int | None:
        return self.manifest.pair_scale

    @cached_property
    def levels(self) -> "Levels":
        """The range that the training images use. Patches share it, however flat or dark each one is."""
        from hyperinr.io.images.levels import Levels

        if self.manifest.depth == 8:
            return Levels()
        return Levels.of(self.batch("train", slice(max(LEVELS_PIXELS // self.manifest.size**2, 16))))

    def count(self, split: str) -> int:
        return self.manifest.counts[split]

    def images(self, split: str) -> np.ndarray:
        """(N, H, W, C) uint8 or uint16, read from the disk as it is used."""
        return self._images[split]

    def batch(self, split: str, indices: "Rows | Tensor") -> "Tensor":
        """(B, C, H, W) float32 in [0, 1], channels-last."""
        rows = indices if isinstance(indices, slice) else np.asarray(indices, dtype=np.int64)
        return _as_floats(self._images[split][rows]).permute(0, 3, 1, 2)

    def pairs(self, split: str, indices: Rows) -> "tuple[Tensor, Tensor]":
        """The real inputs and their targets, each like `batch`. Only for data with a `pair_scale`."""
        return self.batch(split + INPUTS, indices), self.batch(split, indices)

    def labels(self, split: str) -> np.ndarray | None:
        """(N,) indices into `manifest.classes`, or (N, attributes) of 1 and 0; UNLABELLED where unknown.

        None when the data have no labels.
        """
        has_labels = self.manifest.classes or self.manifest.attributes
        return np.load(self.folder / f"{split}.labels.npy") if has_labels else None

    def names(self, split: str) -> list[str]:
        """Where each image came from: `file`, or `file@x,y` for a patch with that top left corner."""
        return json.loads((self.folder / f"{split}.names.json").read_bytes())

    def whole_images(self) -> "Iterator[tuple[str, Tensor]]":
        """Some uncut test images as (name, (C, H, W)), when the data are patches of a folder."""
        for number, name in enumerate(self.manifest.whole_images):
            yield name, self._whole(f"whole-{number}")

    def whole_pairs(self) -> "Iterator[tuple[str, Tensor, Tensor]]":
        """`whole_images` as (name, real input, target). Only for data with a `pair_scale`."""
        for number, (name, target) in enumerate(self.whole_images()):
            yield name, self._whole(f"whole-{number}{INPUTS}"), target

    def _whole(self, stem: str) -> "Tensor":
        return _as_floats(np.load(self.folder / f"{stem}.npy")).permute(2, 0, 1)


def _as_floats(pixels: np.ndarray) -> "Tensor":
    import torch

    return torch.from_numpy(np.array(pixels, np.float32, order="C")).div_(np.iinfo(pixels.dtype).max)
