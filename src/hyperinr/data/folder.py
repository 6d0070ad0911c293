"""The folder source: anyone's images, as they lie on a disk or on S3."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from hyperinr.data.attributes import Attributes
from hyperinr.data.cutting import CutFiles, cut_files, printable, visible_pixels
from hyperinr.data.label_table import read_label_table
from hyperinr.data.layout import read_layout
from hyperinr.data.listing import list_images, local_folder
from hyperinr.data.packing import Collection, Skip
from hyperinr.data.prepared import UNLABELLED
from hyperinr.data.splitting import assign_splits
from hyperinr.images.reading import read_picture
from hyperinr.settings.data import DataSettings


def collect_folder(settings: DataSettings, scratch: Path) -> Collection:
    listing = list_images(local_folder(str(settings.path), scratch), settings)
    places = read_layout(listing.images)
    if listing.table:  # read first, so that a mistake in it costs no time
        labels = read_label_table(listing.table, listing.images, settings.label_column)
    else:
        labels = {name: place.label for name, place in places.items() if place.label}

    files = cut_files(listing.root, [name for name in places if places[name].split], settings, scratch)
    given = [str(places[cut.name].split) for cut in files.cuts]
    splits = assign_splits([cut.digest for cut in files.cuts], given, settings)
    files.skipped += [
        Skip(printable(name), "outside the split folders") for name in places if not places[name].split
    ]
    files.skipped += [
        Skip(printable(cut.name), "a copy of a held-out image")
        for cut, split in zip(files.cuts, splits, strict=True)
        if not split
    ]

    collection = files.collection(splits, [_describe(settings, splits)])
    origin = f"the table {listing.table.name}" if listing.table else "the names of the subfolders"
    attach_labels(collection, [cut.name for cut in files.cuts], labels, origin)
    if settings.mode == "patches":
        collection.whole = _whole_images(listing.root, files, splits, settings)
    return collection


def attach_labels(
    collection: Collection, names: Sequence[str], labels: Mapping[str, str | None] | Attributes, origin: str
) -> None:
    """Give each entry the labels of its name, and note where they came from or why there are none."""
    if isinstance(labels, Attributes):
        unlabelled = _attach_attributes(collection, names, labels, origin)
    else:
        unlabelled = _attach_classes(collection, _one_spelling([labels.get(name) for name in names]), origin)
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


def _one_spelling(labels: list[str | None]) -> list[str | None]:
    """`Cat` and `cat` are one class, under its commoner spelling; `A` and `a` or `AA` and `Aa` are two."""
    usual: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        if label and len(label) > 2:
            usual.setdefault(label.casefold(), label)
    return [label and usual.get(label.casefold(), label) for label in labels]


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
    root: Path, files: CutFiles, splits: list[str | None], settings: DataSettings
) -> Iterator[tuple[str, np.ndarray]]:
    tests = {cut.digest: cut.name for cut, split in zip(files.cuts, splits, strict=True) if split == "test"}
    for digest in sorted(tests)[: settings.whole_images]:
        yield printable(tests[digest]), visible_pixels(read_picture(root / tests[digest]))
