"""Labels or pairs from a table of file names, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from hyperinr.data.attributes import ANSWERS, NO_LABEL, Attributes, Line, read_attributes
from hyperinr.data.split_column import find_split_column, read_splits
from hyperinr.errors import HyperinrError
from hyperinr.io.images.folders import IMAGE_SUFFIXES

WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
TABLE_NAMES = {
    kind + suffix for kind in ("labels", "pairs") for suffix in (".csv", ".tsv", *WORKBOOK_SUFFIXES)
}
LABEL_HEADINGS = {"label", "labels", "class", "class name", "classname", "category"}
FILE_HEADING = re.compile(r"file|image|img|name|path|photo|picture|\bid\b")
SEVERAL = ""  # stands for a name that fits several images

Rows = list[list[str]]


class Table(NamedTuple):
    """What a table says of each image that it lists."""

    labels: dict[str, str] | Attributes | None
    """None if it gives only splits."""
    splits: dict[str, str]


def default_table(names: Iterable[str], kind: str = "labels") -> str | None:
    """The table of labels or of pairs among a folder's relative file names, if it has one."""
    tables = [name for name in names if name.lower() in TABLE_NAMES and name.lower().startswith(kind)]
    if len(tables) > 1:
        remedy = "choose one with data.labels" if kind == "labels" else "keep one"
        raise HyperinrError(f"The folder holds both {' and '.join(tables)}: {remedy}.")
    return tables[0] if tables else None


def read_pair_table(
    path: Path, names: Sequence[str]
) -> tuple[list[tuple[str, str]], dict[str, str], dict[str, int]]:
    """The two images of each row, their splits, and the row of each file name that the folder lacks."""
    finder = _ImageFinder(names)
    rows, scores = max(finder.columns(path), key=lambda one: sorted(one[1])[-2:-1], default=([], []))
    *others, second, first = sorted([0, 0, *scores])
    if not second or second in others:
        raise HyperinrError(
            f"{path} needs just two columns that name the folder's images, such as {names[0]}: "
            "one for the inputs, and one for their targets."
        )
    columns = [index for index, score in enumerate(scores) if score in (first, second)]
    pairs, lines, absent = [], [], {}
    for number, row in enumerate(rows, start=1):
        cells = ["".join(row[index:][:1]) for index in columns]
        one, other = files = [finder.find(cell) for cell in cells]
        for index, cell, file in zip(columns, cells, files, strict=True):
            if file is not None:
                _check_single(path, [Line(number, file, row)], index)
            elif Path(cell).suffix.lower() in IMAGE_SUFFIXES:
                absent[cell] = number
        if one and other:
            pairs.append((one, other))
            lines += [Line(number, one, row), Line(number, other, row)]
    if not pairs:
        raise HyperinrError(f"No row of {path} names two of the folder's images.")
    split = find_split_column(rows[: lines[0].number - 1], lines, set(range(len(scores))) - {*columns})
    return list(dict.fromkeys(pairs)), {} if split is None else read_splits(path, lines, split), absent


def read_label_table(path: Path, names: Sequence[str], column: str | None = None) -> Table:
    """The class or the attributes, and any split, of each of the relative image `names` that the table lists.

    The separator, the sheet and the column of file names are those that name the most images.
    """
    finder = _ImageFinder(names)
    best: tuple[int, Rows, int] = (0, [], 0)
    for rows, scores in finder.columns(path):
        for index, score in enumerate(scores):
            if score >= best[0]:  # in a tie the later column wins, as row numbers come first
                best = (score, rows, index)
    score, rows, name_column = best
    if not score:
        raise HyperinrError(
            f"No column of {path} holds the names of the folder's images, such as {names[0]}."
        )
    lines = [
        Line(number, file, row)
        for number, row in enumerate(rows, start=1)
        # A name alone says nothing, and CelebA's count line looks like one.
        if any(row[:name_column] + row[name_column + 1 :])
        and name_column < len(row)
        and (file := finder.find(row[name_column])) is not None
    ]
    if not lines:
        raise HyperinrError(f"{path} names images, but has no labels beside them.")
    filled = {index for line in lines for index, cell in enumerate(line.cells) if cell} - {name_column}
    above = _heading_rows(rows[: lines[0].number - 1], max(filled) if name_column == 0 else None)
    wanted = _label_column(path, above, filled, column) if column else None
    split_column = find_split_column(above, lines, filled - {wanted})
    splits = {}
    if split_column is not None:
        _check_single(path, [line for line in lines if any(line.cells[split_column:][:1])], name_column)
        splits = read_splits(path, lines, split_column)
        filled.remove(split_column)
    if not filled and column:
        raise HyperinrError(f"{path} has no column {column!r}: it gives only splits.")
    return Table(_labels(path, lines, above, filled, name_column, column) if filled else None, splits)


def _check_single(path: Path, lines: list[Line], name_column: int) -> None:
    for number, file, row in lines:
        if file == SEVERAL:
            raise HyperinrError(
                f"{path}, row {number}: several images are called {row[name_column]}; give its whole path."
            )


def _labels(
    path: Path, lines: list[Line], above: Rows, filled: set[int], name_column: int, column: str | None
) -> dict[str, str] | Attributes:
    label_column = _label_column(path, above, filled, column)
    if label_column is not None:
        lines = [line for line in lines if "".join(line.cells[label_column:][:1]).lower() not in NO_LABEL]
    _check_single(path, lines, name_column)
    if label_column is not None:
        return _classes(path, lines, label_column)
    headings = [row for row in above if max(filled) < len(row) and row[max(filled)]]
    headings.sort(key=lambda row: len({row[index] for index in filled}))  # a row of units repeats itself
    if headings and not column:
        named = {index: headings[-1][index] for index in sorted(filled)}
        if attributes := read_attributes(path, named, lines):
            return attributes
    problem = f"has no column {column!r}" if column else "has several columns that could be the label"
    listed = ", ".join(filter(None, (headings or above)[-1])) if above else "it has none yet"
    raise HyperinrError(
        f"{path} {problem}: set data.label_column to one of its headings ({listed})."
        + " Attributes need a heading over each column." * (not column and not headings)
    )


def _classes(path: Path, lines: list[Line], column: int) -> dict[str, str]:
    labels: dict[str, str] = {}
    for number, file, row in lines:
        where, label = f"{path}, row {number}", row[column]
        if "\n" in label:
            raise HyperinrError(f"{where}: the label runs over several lines; is a quotation mark missing?")
        if labels.setdefault(file, label) != label:
            raise HyperinrError(f"{where}: {file} is {label!r} here, but {labels[file]!r} in an earlier row.")
    return labels


def _readings(path: Path) -> Iterable[Rows]:
    """Each sheet of a workbook, or a text table under each usual separator."""
    import charset_normalizer
    import python_calamine

    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            book = python_calamine.load_workbook(path)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
            yield from (_clean(sheet.to_python(skip_empty_area=False)) for sheet in reversed(sheets))
            return
        matches = charset_normalizer.from_bytes(
            path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
        )
        # Text that is valid UTF-8 is UTF-8, however much likelier its bytes look as Windows-1252.
        decoded = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if decoded is None:
            raise HyperinrError(f"Cannot read {path} as text: save it as CSV UTF-8.")
        for separator in " |\t;,":
            text = io.StringIO(str(decoded), newline=None)
            yield _clean(csv.reader(text, delimiter=separator, skipinitialspace=True))
    except (OSError, csv.Error, python_calamine.CalamineError) as error:
        raise HyperinrError(f"Cannot read the table {path}: {error}") from error


def _clean(rows: Iterable[Sequence[object]]) -> Rows:
    @cache  # millions of cells may hold two values
    def text(cell: str) -> str:
        plain = unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ").strip()
        return re.sub(r"^(-?\d+)\.0$", r"\1", plain)  # workbooks and data frames hold 7 as 7.0

    return [list(map(text, map(str, row))) for row in rows]


def _heading_rows(above: Rows, last_column: int | None) -> Rows:
    """Those of the rows above the first known image that could be headings.

    CelebA's headings have none for the file names, so they end one short of the `last_column`.
    """
    rows = []
    for row in above:
        texts = [cell for cell in row if cell]
        if len(texts) > 1 and 2 * sum(cell.lower() in ANSWERS for cell in texts) < len(texts):
            is_short = texts == row[:last_column] and len(texts) == last_column
            rows.append(["", *texts] if is_short and not FILE_HEADING.search(_heading(row[0])) else row)
    return rows


def _label_column(path: Path, above: Rows, filled: set[int], wanted: str | None) -> int | None:
    if len(filled) == 1 and not wanted:
        return max(filled)
    accepted = {_heading(wanted)} if wanted else LABEL_HEADINGS
    for row in above:
        found = [index for index in filled if index < len(row) and _heading(row[index]) in accepted]
        if len(found) == 1 and max(filled) >= len(row):
            raise HyperinrError(
                f"{path} has rows with more cells than headings: quote labels that hold commas or spaces."
            )
        if len(found) == 1:
            return found[0]
    return None


def _heading(cell: str) -> str:
    return " ".join(cell.casefold().replace("_", " ").split())


class _ImageFinder:
    """Finds the image that a cell means: a path, a bare name or a name without extension, in any case."""

    def __init__(self, names: Sequence[str]) -> None:
        self.exact = set(names)
        self.paths: dict[str, str] = {}
        self.endings: dict[str, str] = {}
        for name in names:
            for spelling in {_spelling(name), _spelling(name.rpartition(".")[0])}:
                self.paths[spelling] = SEVERAL if spelling in self.paths else name
                for ending in _endings(spelling):
                    self.endings[ending] = SEVERAL if ending in self.endings else name

    def find(self, cell: str) -> str | None:
        if cell in self.exact:
            return cell
        spelling = _spelling(cell)
        found = self.paths.get(spelling, self.endings.get(spelling))
        longer = (self.paths[ending] for ending in _endings(spelling) if ending in self.paths)
        return next(longer, None) if found is None else found

    def columns(self, path: Path) -> Iterator[tuple[Rows, list[int]]]:
        """Each reading of a table, with the score of each column."""
        for rows in _readings(path):
            yield rows, [self._score(cells) for cells in zip_longest(*rows, fillvalue="")]

    def _score(self, cells: Iterable[str]) -> int:
        """A full file name counts double, since row numbers or labels may look like the names 1, 2, 3."""
        found = [cell for cell in set(cells) if self.find(cell) is not None]
        return len(found) + sum(Path(cell).suffix.lower() in IMAGE_SUFFIXES for cell in found)


def _spelling(name: str) -> str:
    name = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")
    return re.sub(r"(^|/)0+(\d+)$", r"\1\2", name)  # spreadsheets turn 007 into 7


def _endings(path: str) -> list[str]:
    """a/b/c gives b/c, then c."""
    return [path[slash.end() :] for slash in re.finditer("/", path)]
