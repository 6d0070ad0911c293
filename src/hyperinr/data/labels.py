"""Labels as training data and `embed` both take them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hyperinr.data.attributes import Attributes
from hyperinr.data.label_table import default_table, read_label_table
from hyperinr.data.layout import read_layout
from hyperinr.data.prepared import UNLABELLED
from hyperinr.errors import HyperinrError

Labels = Mapping[str, str | None] | Attributes


def folder_labels(
    root: Path, names: Sequence[str], table: Path | None, column: str | None, splits: Mapping[str, str]
) -> Labels:
    """The labels of the relative image `names`: from `table`, the folder's own table or its subfolders."""
    if not table and (own := default_table(sorted(path.name for path in root.iterdir()))):
        table = root / own
    if table and (labels := read_label_table(table, names, column).labels) is not None:
        return labels
    if column:
        raise HyperinrError("data.label_column is set, but there is no table: name it in data.labels.")
    return {name: place.label for name, place in read_layout(names, splits).items()}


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
