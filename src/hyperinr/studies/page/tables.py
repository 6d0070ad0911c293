"""Tables, each written once for the page and its files. A sweep's seeds become one row."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from hyperinr.metrics.intervals import Capped, Estimate, estimate
from hyperinr.studies.page.groups import Group
from hyperinr.studies.results import ImageResults

NOT_MEASURED = "not measured"
LPIPS_NETWORKS = {"vgg": "VGG", "alex": "AlexNet"}
Cell = str | float | None
"""None is a figure that was not measured, and an empty string one that does not apply."""


@dataclass(frozen=True)
class Column:
    title: str
    style: str = ""
    """How a number is formatted on the page; empty for text."""
    bar: bool = False
    """Whether a percentage is also drawn, with the interval in the next two columns."""
    is_aside: bool = False
    """Then it is left out of the LaTeX, which has to fit a paper's page."""

    def show(self, cell: Cell) -> str:
        return show(cell, self.style)


class Row(NamedTuple):
    cells: list[Cell]
    model: str | None
    """Whose settings it has; None for a baseline."""
    is_grey: bool


@dataclass(frozen=True)
class View:
    """A table as it is shown."""

    columns: list[Column]
    rows: list[Row]
    keys: int
    """How many columns, from the first, say what a row is."""
    has_seeds: bool = False

    def caption(self, text: str) -> str:
        return text + " Rows are means over seeds, ± their 95% interval." * self.has_seeds


@dataclass
class Table:
    name: str
    """Of its files."""
    columns: list[Column]
    """Text that says what a row is, with the model first; then the main figure, which a phone must show."""
    rows: list[list[Cell]] = field(default_factory=list)
    is_baseline: Callable[[list[Cell]], bool] | None = None
    """Such rows are grey. By default they are those that do not begin with a model's name."""

    def by_run(self, groups: Mapping[str, Group]) -> View:
        """The rows as they were given."""

        def is_key(place: int) -> bool:
            return not (self.columns[place].style or any(isinstance(row[place], float) for row in self.rows))

        rows = []
        for cells in self.rows:
            model = cells[0] if isinstance(cells[0], str) and cells[0] in groups else None
            rows.append(Row(cells, model, self.is_baseline(cells) if self.is_baseline else model is None))
        return View(self.columns, rows, 1 + len(list(takewhile(is_key, range(1, len(self.columns))))))

    def grouped(self, groups: Mapping[str, Group]) -> View:
        """With a column for each swept setting, and one row for the seeds of each."""
        runs = self.by_run(groups)
        alike: dict[object, list[Row]] = {}
        has_models = any(row.model for row in runs.rows)
        seen: Counter[tuple[Cell, ...]] = Counter()
        for row in runs.rows:
            seen[key := tuple(row.cells[: runs.keys])] += 1
            place: object = (groups[row.model], key[1:], seen[key]) if row.model else tuple(row.cells)
            place = place if has_models else len(alike)  # only the models' baselines repeat by accident
            alike.setdefault(place, []).append(row)
        swept = list(dict.fromkeys(key for row in runs.rows if row.model for key in groups[row.model].values))
        has_seeds = any(len(rows) > 1 and rows[0].model for rows in alike.values())
        merged = []
        for rows in alike.values():
            (name, *_), model, is_grey = rows[0]
            _, *cells = map(_mean, self.columns, zip(*(row.cells for row in rows), strict=True))
            settings = [groups[model].setting(key) if model else "" for key in swept]
            seeds: list[Cell] = [len(rows) if model else ""] if has_seeds else []
            merged.append(
                Row([groups[model].entry if model else name, *settings, *cells, *seeds], model, is_grey)
            )
        first, *others = self.columns
        columns = [first, *map(Column, swept), *others, *[Column("Seeds", ",")] * has_seeds]
        return View(columns, merged, runs.keys + len(swept), has_seeds)


def show(cell: Cell, style: str) -> str:
    if cell is None or isinstance(cell, str):
        return NOT_MEASURED if cell is None else cell
    if isinstance(cell, Capped):
        exact = f"exact after {counted(cell.steps, 'step')}" if cell.steps else "exact"
        return f"≥ {cell:{style}}" if cell.steps is None else exact
    if isinstance(cell, Estimate):
        style = {"": ".4g", ",": ",.0f"}.get(style, style.replace("d", ".0f"))  # a mean of counts is none
        return f"{cell:{style}} ± {cell.margin:{style.replace('+', '')}}"
    return format(cell, style)


def decibels(value: float | None, style: str = ".2f") -> str:
    text = show(value, style)
    return f"{text} dB" if text[-1].isdigit() else text


def card_figure(value: float | None, style: str = ".2f") -> tuple[str, str]:
    """Decibels as a card's large figure, and the small words after it."""
    large, _, small = decibels(value, style).replace("≥ ", "≥").partition(" ")
    return large, small


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _mean(column: Column, cells: Sequence[Cell]) -> Cell:
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    if len(numbers) == len(cells):
        return estimate(numbers)
    return None if None in cells else " / ".join(dict.fromkeys(filter(None, map(column.show, cells))))


METHOD, MODEL, NUMBERS = Column("Method"), Column("Model"), Column("Numbers kept", ",")
COSTS = [Column("Parameters", ","), Column("Training (s)", ",.1f")]
PSNR, SSIM = Column("PSNR (dB)", ".2f"), Column("SSIM", ".4f")
VALIDATION = [Column(f"Validation PSNR{when}", ".2f", is_aside=True) for when in ("", " before training")]


def lpips_column(results: ImageResults) -> Column:
    network = LPIPS_NETWORKS.get(results.lpips_backbone)
    return Column(f"LPIPS ({network})" if network else "LPIPS", ".4f")
