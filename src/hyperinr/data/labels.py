"""Labels as training data and `embed` both take them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from hyperinr.data.attributes import Attributes
from hyperinr.data.cutting import printable
from hyperinr.data.packing import Collection
from hyperinr.data.prepared import UNLABELLED

Labels = Mapping[str, str | None] | Attributes
NO_TABLE = "data.label_column is set, but there is no table: name it in data.labels."


def label_arrays(labels: Labels, names: Sequence[str]) -> dict[str, np.ndarray]:
    """`labels`, with "" for none; and for attributes, their values and their names."""
    if not isinstance(labels, Attributes):
        return {
            "labels": np.array([label or "" for label in one_spelling([labels.get(name) for name in names])])
        }
    unknown = np.full(len(labels.names), UNLABELLED, np.int8)
    return {
        "labels": np.full(len(names), ""),
        "attributes": np.array([labels.values.get(name, unknown) for name in names]),
        "attribute_names": np.array(labels.names),
    }


def one_spelling(labels: Sequence[str | None]) -> list[str | None]:
    """`Cat` and `cat` are one class, under its commoner spelling; `A` and `a` or `AA` and `Aa` are two."""
    usual: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        if label and len(label) > 2:
            usual.setdefault(label.casefold(), label)
    return [label and usual.get(label.casefold(), label) for label in labels]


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
