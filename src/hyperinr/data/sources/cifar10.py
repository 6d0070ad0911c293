"""CIFAR-10: downloaded by torchvision, or read from a local copy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field, field_validator

from hyperinr.data.cutting import Cutting, cut_files
from hyperinr.data.downloads import torchvision_set
from hyperinr.data.identity import Identity, digest_pixels
from hyperinr.data.labels import attach_labels
from hyperinr.data.layout import read_layout
from hyperinr.data.listing import Listing, list_images, local_folder
from hyperinr.data.packing import Collection, Entry
from hyperinr.data.sources.source import Source
from hyperinr.errors import HyperinrError
from hyperinr.registry import register

BATCHES = "cifar-10-batches-py"
VALIDATION_SHARE = 0.04  # 2,000 of the 50,000 training images


@register("cifar10")
class Cifar10(Source):
    """CIFAR-10 (Krizhevsky, 2009), whose `size` is 32."""

    path: str | None = Field(None, min_length=1)
    """A copy, local or s3://, that replaces the download: the Python batches, or train and test folders."""

    @field_validator("size")
    @classmethod
    def _is_native(cls, size: int) -> int:
        if size != 32:
            raise ValueError("must be 32 for cifar10")
        return size

    def collect(self, scratch: Path) -> Collection:
        root = local_folder(self.path, scratch) if self.path else None
        root = root.parent if root and root.name == BATCHES else root
        if root and not (root / BATCHES).is_dir():
            collection = _from_files(list_images(root, str(self.path)), scratch)
        else:
            collection = _from_batches(root)
        credit = (
            "The images are CIFAR-10 (Krizhevsky, 2009). The validation split is taken from its training set."
        )
        collection.notes.insert(0, credit)
        return collection


def _from_files(listing: Listing, scratch: Path) -> Collection:
    places = read_layout(listing.images)
    if {place.split for place in places.values()} != {"train", "test"}:
        raise HyperinrError(
            f"{listing.place} is not a copy of CIFAR-10: it should hold {BATCHES}, or else train and "
            "test, with a folder for each class in them."
        )
    files = cut_files(listing, list(places), Cutting(32), scratch, _as_in_batches)
    given = [str(places[cut.name].split) for cut in files.cuts]
    collection = files.collection(_splits([cut.identity.digest for cut in files.cuts], given), [])
    labels = {name: place.label for name, place in places.items()}
    attach_labels(collection, [cut.name for cut in files.cuts], labels, "the names of the subfolders")
    return collection


def _as_in_batches(pixels: np.ndarray) -> Identity:
    """CIFAR-10's own files hold its grey images in three channels."""
    return Identity(digest_pixels(np.broadcast_to(pixels, (*pixels.shape[:2], 3))))


def _from_batches(root: Path | None) -> Collection:
    parts = {split: torchvision_set("CIFAR10", root, train=split == "train") for split in ("train", "test")}
    entries = [
        Entry(f"{split}/{number}", split, label)
        for split, part in parts.items()
        for number, label in enumerate(part.targets)
    ]
    images = np.concatenate([part.data for part in parts.values()])
    splits = _splits([digest_pixels(image) for image in images], [str(entry.split) for entry in entries])
    for entry, split in zip(entries, splits, strict=True):
        entry.split = split
    return Collection(entries, images[:, None], [], classes=list(parts["train"].classes))


def _splits(digests: Sequence[int], given: list[str]) -> list[str]:
    """Validation images are chosen by their pixels, so every form of copy gives the same ones."""
    training = sorted((digests[index], index) for index, split in enumerate(given) if split == "train")
    held = {index for _, index in training[: max(1, round(len(training) * VALIDATION_SHARE))]}
    return ["validation" if index in held else split for index, split in enumerate(given)]
