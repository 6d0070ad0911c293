"""Label tables whose columns are yes-or-no attributes, such as CelebA's."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hyperinr.data.prepared import UNLABELLED
from hyperinr.errors import HyperinrError

NO_LABEL = {"", "n/a", "#n/a"}
ANSWERS = {
    **dict.fromkeys(["1", "true", "yes", "y"], 1),
    **dict.fromkeys(["0", "-1", "false", "no", "n"], 0),
    **dict.fromkeys([*NO_LABEL, "na", "nan"], UNLABELLED),
}
DASHES = "[\N{MINUS SIGN}\N{EN DASH}]"
SLIPS = 0.05  # a column with no more other cells than this share, or one, is an attribute with mistakes


class Line(NamedTuple):
    """A table's row that names an image."""

    number: int
    file: str
    cells: list[str]


class Attributes(NamedTuple):
    names: list[str]
    values: dict[str, np.ndarray]
    """By file: 1, 0 or UNLABELLED for each name."""
    other_columns: list[str]


def read_attributes(path: Path, headings: dict[int, str], lines: Sequence[Line]) -> Attributes | None:
    """None unless four in five of the columns with these `headings` hold only yes and no."""
    columns = {}
    for index, heading in headings.items():
        cells = [line.cells[index] if index < len(line.cells) else "" for line in lines]
        counts = Counter(cells)
        meanings = {cell: ANSWERS.get(_plain(cell)) for cell in counts}
        odd = sum(count for cell, count in counts.items() if meanings[cell] is None)
        if heading and odd <= max(SLIPS * len(cells), 1) and {0, 1} & set(meanings.values()):
            columns[index] = cells, meanings
    if 5 * len(columns) < 4 * sum(map(bool, headings.values())) or len(columns) < 2:
        return None
    for index, (cells, meanings) in columns.items():
        wrong = [cell for cell, meaning in meanings.items() if meaning is None]
        if "-1" in map(_plain, meanings):  # beside it, 0 may mean unknown
            wrong += [cell for cell in meanings if _plain(cell) == "0"]
        if wrong:
            raise HyperinrError(
                f"{path}, row {lines[cells.index(wrong[0])].number}: {headings[index]} is {wrong[0]!r}. "
                "An attribute is 1 or -1, 1 or 0, yes or no, or true or false; leave it empty if unknown."
            )
        if set(meanings.values()) == {1, UNLABELLED}:
            raise HyperinrError(
                f"{path}: {headings[index]} is only yes or empty, and empty means unknown. "
                "Write 0 for no, or set data.label_column."
            )
    table = np.array([list(map(meanings.get, cells)) for cells, meanings in columns.values()], np.int8).T
    values: dict[str, np.ndarray] = {}
    for line, row in zip(lines, table, strict=True):
        if (earlier := values.setdefault(line.file, row)) is not row and (earlier != row).any():
            raise HyperinrError(
                f"{path}, row {line.number}: an earlier row gives {line.file} other attributes."
            )
    others = [heading for index, heading in headings.items() if heading and index not in columns]
    return Attributes([headings[index] for index in columns], values, others)


def _plain(cell: str) -> str:
    """A number in its shortest form, or a word in lower case."""
    try:
        return f"{float(re.sub(DASHES, '-', cell)):g}"
    except ValueError:
        return cell.lower()
