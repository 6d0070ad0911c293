"""CSV files that spreadsheets open safely."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# What a spreadsheet would run as a formula, or turn into a number, date or truth value.
NOT_TEXT = re.compile(r"\s*[=+\-@].*|[\t\r].*|[\d\s.,:/%e-]*\d[\s%]*|true|false", re.DOTALL | re.IGNORECASE)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, plain: bool = False
) -> None:
    """Write UTF-8 with the mark that Excel needs; None is an empty cell.

    `plain` is for files that programs read: no mark, and text as it is.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8" if plain else "utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([_cell(value, plain) for value in row] for row in rows)


def _cell(value: object, plain: bool) -> object:
    if isinstance(value, float):
        return round(value, 6) if abs(value) >= 1e-3 else float(f"{value:.4g}")
    if isinstance(value, str) and not plain and NOT_TEXT.fullmatch(value):
        return "'" + value
    return value
