"""The probe's confusion matrices and maps. They are HTML, so class names in any script stay text."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hyperinr.data.prepared import Manifest
from hyperinr.studies.probe import ModelProbes, ProbeResults

MATRIX_CLASSES = 12
# Paul Tol's muted colours and black, which colour-blind readers tell apart; shapes repeat the distinction.
COLOURS = (
    "#332288",
    "#CC6677",
    "#DDCC77",
    "#117733",
    "#88CCEE",
    "#882255",
    "#44AA99",
    "#999933",
    "#AA4499",
    "#000000",
)
SHAPES = "m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0", "m0-9l9 15h-18z", "m-6-6h12v12h-12z"
OTHERS = "other classes"
MAP_SIDE = 1000


@dataclass(frozen=True)
class Matrix:
    columns: list[str]
    rows: list[tuple[str, list[float]]]
    """Each true class, with the share of its images in each column."""
    is_whole: bool


@dataclass(frozen=True)
class Group:
    """The points of one class on a map."""

    name: str
    colour: str
    shape: str
    points: list[list[int]]


def confusion_matrix(row: ModelProbes, names: list[str]) -> Matrix:
    """Of many classes, those in the commonest mistakes, and one column for the rest."""
    ranked = sorted(row.confusion, key=lambda pair: (pair[0] == pair[1], -pair[2]))
    found = list(dict.fromkeys(label for *pair, _ in ranked for label in pair))
    shown, is_whole = sorted(found[:MATRIX_CLASSES]), len(found) <= MATRIX_CLASSES
    counts = {label: np.zeros(len(shown) + (not is_whole)) for label in shown}
    for true, named, count in row.confusion:
        if true in counts:
            counts[true][shown.index(named) if named in counts else -1] += count
    return Matrix(
        [names[label] for label in shown] + [OTHERS] * (not is_whole),
        [(names[label], (line / line.sum()).tolist()) for label, line in counts.items() if line.any()],
        is_whole,
    )


def map_groups(row: ModelProbes, results: ProbeResults, data: Manifest) -> list[Group]:
    """By class, the commonest in colour; or by the attribute that the weights tell best."""
    if not row.map:
        return []
    names, column = data.classes, 0
    if attributes := data.attributes:
        column = int(np.argmax(np.subtract(row.weights.attributes, results.majorities)))
        names = [f"{attributes[column]}: no", f"{attributes[column]}: yes"]
    labels, points = np.array(results.map_labels)[:, column], np.array(row.map)
    points -= (points.min(0) + points.max(0)) / 2
    points = (MAP_SIDE * (0.5 + 0.48 * points / (abs(points).max() or 1))).astype(int)
    coloured = sorted(label for label, _ in Counter(labels.tolist()).most_common(len(COLOURS)))
    groups = [
        Group(names[label], COLOURS[place], SHAPES[place % len(SHAPES)], points[labels == label].tolist())
        for place, label in enumerate(coloured)
    ]
    rest = points[~np.isin(labels, coloured)].tolist()
    return groups + [Group(OTHERS, "#d5d9df", SHAPES[0], rest)] * bool(rest)
