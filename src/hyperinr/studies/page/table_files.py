"""A table as CSV, with the settings as columns, and as LaTeX."""

from collections.abc import Mapping
from pathlib import Path

from hyperinr.io.tables import write_csv
from hyperinr.metrics.intervals import Capped, Estimate
from hyperinr.studies.page.groups import settings_of
from hyperinr.studies.page.tables import Cell, View
from hyperinr.training.record import TrainingRecord

LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after a row's end, these would be its options
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"±": r"$\pm$", "≥": r"$\geq$", "\N{MULTIPLICATION SIGN}": r"$\times$"}
)


def save_csv(view: View, records: Mapping[str, TrainingRecord], path: Path, without: str = "") -> None:
    """An interval gets a column of its own. The settings in which the project's models differ come last."""
    columns: list[tuple[str, list[Cell]]] = []
    for place, column in enumerate(view.columns):
        cells = [row.cells[place] for row in view.rows]
        columns.append(
            (column.title, [column.show(one) if isinstance(one, Capped) else one for one in cells])
        )
        if any(isinstance(cell, Estimate) for cell in cells):
            columns.append((f"{column.title} ± 95%", [getattr(cell, "margin", None) for cell in cells]))
    if any(row.model for row in view.rows):
        settings = {name: settings_of(record) for name, record in records.items()}
        taken = {title for title, _ in columns} | {without}
        for key in dict.fromkeys(key for own in settings.values() for key in own):
            if key not in taken and len({own.get(key) for own in settings.values()}) > 1:
                columns.append(
                    (key, [settings[row.model].get(key) if row.model else "" for row in view.rows])
                )
    titles, values = zip(*columns, strict=True)
    write_csv(path, titles, zip(*values, strict=True))


def save_latex(view: View, caption: str, path: Path) -> None:
    """A tabular to \\input, for the package booktabs. Its caption is a comment."""
    kept = {
        place: column
        for place, column in enumerate(view.columns)
        if not column.is_aside and any(row.cells[place] is not None for row in view.rows)
    }
    head = [_text(column.title) for column in kept.values()]
    body = [
        [
            _text(column.show(cell)).replace("-", "$-$" if isinstance(cell, int | float) else "-")
            for place, cell in enumerate(row.cells)
            if (column := kept.get(place))
        ]
        for row in view.rows
    ]
    first, *rest = (" & ".join(cells) + r" \\" for cells in [head, *body])
    alignment = "".join("r" if column.style else "l" for column in kept.values())
    lines = [
        rf"% Needs \usepackage{{booktabs}}. {' '.join(caption.split())}",
        rf"\begin{{tabular}}{{{alignment}}}",
    ]
    lines += [r"\toprule", first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}", ""]
    path.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def _text(text: str) -> str:
    return " ".join(text.split()).translate(LATEX)
