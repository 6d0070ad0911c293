"""CIFAR-10 and CelebA: downloaded by torchvision, or read from a local copy."""

import contextlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hyperinr.data.cutting import cut_files
from hyperinr.data.folder import attach_labels
from hyperinr.data.identity import Identity, digest_pixels
from hyperinr.data.label_table import read_label_table
from hyperinr.data.layout import read_layout
from hyperinr.data.listing import list_images, local_folder
from hyperinr.data.packing import Collection, Entry
from hyperinr.data.prepared import SPLITS
from hyperinr.errors import HyperinrError, require_extra
from hyperinr.settings.data import DataSettings

DOWNLOADS = Path("downloads")
CIFAR_BATCHES = "cifar-10-batches-py"
CIFAR_VALIDATION_SHARE = 0.04  # 2,000 of the 50,000 training images
CELEBA_FACES = 202_599
CELEBA_LAST_TRAIN, CELEBA_LAST_VALIDATION = 162_770, 182_637
CELEBA_TABLES = "list_attr_celeba.txt", "list_attr_celeba.csv", "Anno/list_attr_celeba.txt"


def collect_cifar10(settings: DataSettings, scratch: Path) -> Collection:
    root = local_folder(settings.path, scratch) if settings.path else None
    root = root.parent if root and root.name == CIFAR_BATCHES else root
    if root and not (root / CIFAR_BATCHES).is_dir():
        collection = _cifar_from_files(root, settings, scratch)
    else:
        collection = _cifar_from_batches(root)
    credit = (
        "The images are CIFAR-10 (Krizhevsky, 2009). The validation split is taken from its training set."
    )
    collection.notes.insert(0, credit)
    return collection


def collect_celeba(settings: DataSettings, scratch: Path) -> Collection:
    if settings.path:
        root = local_folder(settings.path, scratch)
    else:
        root = DOWNLOADS
        _torchvision_set("CelebA", None, split="all")
    if (root / "celeba" / "img_align_celeba").is_dir():  # torchvision's root may hold other data sets too
        tables, root = root / "celeba", root / "celeba" / "img_align_celeba"
    else:
        tables = root
    listing = list_images(root, settings)
    table = listing.table or next(
        (tables / name for name in CELEBA_TABLES if (tables / name).is_file()), None
    )
    numbers = {name: _celeba_number(name) for name in listing.images}
    listed = {name: f"{number:06}.jpg" for name, number in numbers.items()}  # as the table calls them
    labels = table and read_label_table(table, sorted(set(listed.values())), settings.label_column).labels

    files = cut_files(root, listing.images, settings.model_copy(update={"mode": "resize"}), scratch)
    amount = "all" if len(files.cuts) == CELEBA_FACES else f"a sample of {len(files.cuts):,} of the"
    credit = (
        f"The images are {amount} {CELEBA_FACES:,} aligned faces of CelebA (Liu et al., 2015), in its "
        f"official splits. The central square of each was resized to {settings.size} px."
    )
    collection = files.collection([_celeba_split(numbers[cut.name]) for cut in files.cuts], [credit])
    if table and labels:
        attach_labels(collection, [listed[cut.name] for cut in files.cuts], labels, f"the table {table.name}")
    else:
        collection.notes.append("There are no labels: name CelebA's list_attr_celeba.txt in data.labels.")
    return collection


def _celeba_number(name: str) -> int:
    digits = re.search(r"(?<!\d)(\d{6})\.\w+$", name)
    if not digits or not 1 <= (number := int(digits[1])) <= CELEBA_FACES:
        raise HyperinrError(
            f"{name} does not end in a CelebA image number, as 000001.jpg does. For other faces, set "
            "data.source to folder."
        )
    return number


def _celeba_split(number: int) -> str:
    return SPLITS[(number > CELEBA_LAST_TRAIN) + (number > CELEBA_LAST_VALIDATION)]


def _cifar_from_files(root: Path, settings: DataSettings, scratch: Path) -> Collection:
    places = read_layout(list_images(root, settings).images)
    if {place.split for place in places.values()} != {"train", "test"}:
        raise HyperinrError(
            f"{settings.path} is not a copy of CIFAR-10: it should hold {CIFAR_BATCHES}, or else train and "
            "test, with a folder for each class in them."
        )
    files = cut_files(
        root, list(places), settings.model_copy(update={"mode": "resize"}), scratch, _as_in_batches
    )
    given = [str(places[cut.name].split) for cut in files.cuts]
    collection = files.collection(_cifar_splits([cut.identity.digest for cut in files.cuts], given), [])
    labels = {name: place.label for name, place in places.items()}
    attach_labels(collection, [cut.name for cut in files.cuts], labels, "the names of the subfolders")
    return collection


def _as_in_batches(pixels: np.ndarray) -> Identity:
    """CIFAR-10's own files hold its grey images in three channels."""
    return Identity(digest_pixels(np.broadcast_to(pixels, (*pixels.shape[:2], 3))))


def _cifar_from_batches(root: Path | None) -> Collection:
    parts = {split: _torchvision_set("CIFAR10", root, train=split == "train") for split in ("train", "test")}
    entries = [
        Entry(f"{split}/{number}", split, label)
        for split, part in parts.items()
        for number, label in enumerate(part.targets)
    ]
    images = np.concatenate([part.data for part in parts.values()])
    splits = _cifar_splits(
        [digest_pixels(image) for image in images], [str(entry.split) for entry in entries]
    )
    for entry, split in zip(entries, splits, strict=True):
        entry.split = split
    return Collection(entries, images[:, None], [], classes=list(parts["train"].classes))


def _cifar_splits(digests: Sequence[int], given: list[str]) -> list[str]:
    """Validation images are chosen by their pixels, so every form of copy gives the same ones."""
    training = sorted((digests[index], index) for index, split in enumerate(given) if split == "train")
    held = {index for _, index in training[: max(1, round(len(training) * CIFAR_VALIDATION_SHARE))]}
    return ["validation" if index in held else split for index, split in enumerate(given)]


def _torchvision_set(name: str, root: Path | None, **options: Any) -> Any:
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
