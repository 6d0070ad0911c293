"""The column of a label table that gives each image its split."""

from collections.abc import Collection, Sequence
from pathlib import Path

from hyperinr.data.attributes import NO_LABEL, Line
from hyperinr.data.prepared import SPLITS
from hyperinr.data.split_names import split_name
from hyperinr.errors import HyperinrError

HEADINGS = {"split", "set", "subset", "partition", "usage"}


def find_split_column(
    headings: Sequence[list[str]], lines: Sequence[Line], columns: Collection[int]
) -> int | None:
    """One that holds only split names, or that holds some under a heading such as `split`."""
    for index in sorted(columns):
        is_headed = any(_cell(row, index).casefold() in HEADINGS for row in headings)
        cells = (
            {_cell(line.cells, index) for line in lines} if is_headed or _starts_well(lines, index) else ()
        )
        splits = {_split(cell) for cell in cells if cell.lower() not in NO_LABEL}
        if (is_headed and splits - {None}) or (None not in splits and splits - {"train"}):
            return index
    return None


def read_splits(path: Path, lines: Sequence[Line], column: int) -> dict[str, str]:
    """An image that is listed twice gets the later split, so that it is not trained on."""
    meanings = {cell: _split(cell) for cell in {_cell(line.cells, column) for line in lines}}
    splits: dict[str, str] = {}
    for number, file, cells in lines:
        cell = _cell(cells, column)
        if split := meanings[cell]:
            splits[file] = max(split, splits.get(file, split), key=SPLITS.index)
        elif cell.lower() not in NO_LABEL:
            raise HyperinrError(
                f"{path}, row {number}: the split is {cell!r}, not train, validation or test."
            )
    return splits


def _starts_well(lines: Sequence[Line], index: int) -> bool:
    """Spares a pass over each of a wide table's columns."""
    return bool(_split(next((cell for line in lines if (cell := _cell(line.cells, index))), "")))


def _split(cell: str) -> str | None:
    name = split_name(cell)
    return name.split if name and not name.rest and name.split in SPLITS else None


def _cell(row: list[str], index: int) -> str:
    return row[index] if index < len(row) else ""
