"""The folder source: anyone's images, as they lie on a disk or on S3."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from hyperinr.data.attributes import Attributes
from hyperinr.data.cutting import CutFiles, cut_files, printable, visible_pixels
from hyperinr.data.identity import shared_digests
from hyperinr.data.label_table import read_label_table
from hyperinr.data.labels import Labels, one_spelling
from hyperinr.data.layout import Place, read_layout
from hyperinr.data.listing import list_images, local_folder
from hyperinr.data.packing import Collection, Skip
from hyperinr.data.prepared import SPLITS, UNLABELLED
from hyperinr.data.splitting import assign_splits
from hyperinr.errors import HyperinrError
from hyperinr.io.images.reading import read_picture
from hyperinr.settings.data import DataSettings


def collect_folder(settings: DataSettings, scratch: Path) -> Collection:
    listing = list_images(local_folder(str(settings.path), scratch), settings)
    places = read_layout(listing.images, settings.splits)
    labels: Labels = {name: place.label for name, place in places.items() if place.label}
    origin = "the names of the subfolders"
    if listing.table:  # read first, so that a mistake in it costs no time
        table = read_label_table(listing.table, listing.images, settings.label_column)
        places |= {name: _with_split(places[name], split) for name, split in table.splits.items()}
        if table.labels is not None:
            labels, origin = table.labels, f"the table {listing.table.name}"
    _check_training_images(places, settings)

    files = cut_files(listing.root, [name for name in places if places[name].split], settings, scratch)
    given = [str(places[cut.name].split) for cut in files.cuts]
    digests = shared_digests([cut.identity for cut in files.cuts])
    splits = assign_splits(digests, given, settings)
    files.skipped += [
        Skip(printable(name), "outside the split folders") for name in places if not places[name].split
    ]
    files.skipped += [
        Skip(printable(cut.name), "a copy of a held-out image")
        for cut, split in zip(files.cuts, splits, strict=True)
        if not split
    ]

    collection = files.collection(splits, [_describe(settings, splits)])
    attach_labels(collection, [cut.name for cut in files.cuts], labels, origin)
    if settings.mode == "patches":
        collection.whole = _whole_images(listing.root, files, digests, splits, settings)
    return collection


def _with_split(place: Place, split: str) -> Place:
    """An image is held out if either its folder or the table says so, and a skipped folder stays skipped."""
    return place._replace(split=place.split and max(split, place.split, key=SPLITS.index))


def _check_training_images(places: Mapping[str, Place], settings: DataSettings) -> None:
    if all(place.split != "train" for place in places.values()):
        raise HyperinrError(
            f"{settings.path} has nothing to train on: its images are all held out or skipped, "
            f"as {next(iter(places))} is. Add a train folder, or set data.splits to {{FOLDER: ordinary}}."
        )


def attach_labels(collection: Collection, names: Sequence[str], labels: Labels, origin: str) -> None:
    """Give each entry the labels of its name, and note where they came from or why there are none."""
    if isinstance(labels, Attributes):
        unlabelled = _attach_attributes(collection, names, labels, origin)
    else:
        unlabelled = _attach_classes(collection, one_spelling([labels.get(name) for name in names]), origin)
    if unlabelled:
        collection.notes.append(f"Files without a label, which the probe leaves out: {unlabelled:,}.")


def _attach_attributes(collection: Collection, names: Sequence[str], table: Attributes, origin: str) -> int:
    unknown = np.full(len(table.names), UNLABELLED, np.int8)
    for entry, name in zip(collection.entries, names, strict=True):
        entry.label = table.values.get(name, unknown)
    collection.attributes = table.names
    collection.notes.append(f"The {len(table.names):,} attributes come from {origin}.")
    if table.other_columns:
        collection.notes.append(
            f"Columns that are not yes or no are left out: {', '.join(table.other_columns)}."
        )
    used = np.array([entry.label for entry in collection.entries if entry.split])
    return int((used == UNLABELLED).any(1).sum())


def _attach_classes(collection: Collection, labels: list[str | None], origin: str) -> int:
    used = Counter(label for entry, label in zip(collection.entries, labels, strict=True) if entry.split)
    classes = sorted(label for label in used if label)
    if len(classes) < 2:
        collection.notes.append(
            f"There are no labels, since no two classes were found in {origin}. Sort the images into one "
            "subfolder for each class, or name a table of labels in data.labels."
        )
        return 0
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(classes)}
    for entry, label in zip(collection.entries, labels, strict=True):
        entry.label = numbers.get(label, UNLABELLED)
    collection.classes = [printable(label) for label in classes]
    collection.notes.append(f"The {len(classes):,} classes come from {origin}.")
    return used[None]


def _describe(settings: DataSettings, splits: list[str | None]) -> str:
    files = Counter(splits)
    made = (
        f"Each gave up to {settings.patches} patches of {settings.size} px at its own resolution"
        if settings.mode == "patches"
        else f"The central square of each was resized to {settings.size} px"
    )
    return (
        f"The images come from {len(splits) - files[None]:,} files: {files['train']:,} for training, "
        f"{files['validation']:,} for validation and {files['test']:,} for testing. {made}."
    )


def _whole_images(
    root: Path, files: CutFiles, digests: list[int], splits: list[str | None], settings: DataSettings
) -> Iterator[tuple[str, np.ndarray]]:
    tests = {
        digest: cut.name
        for cut, digest, split in zip(files.cuts, digests, splits, strict=True)
        if split == "test"
    }
    for digest in sorted(tests)[: settings.whole_images]:
        yield printable(tests[digest]), visible_pixels(read_picture(root / tests[digest]))
