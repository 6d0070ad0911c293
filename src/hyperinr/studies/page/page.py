"""One section of the report. All is embedded, so the page is one file that needs no script or network."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hyperinr.data.prepared import Manifest
from hyperinr.io.images.writing import encode_png, write_picture
from hyperinr.io.tables import write_csv
from hyperinr.studies.page.charts import Curve, Looks, line_chart, looks_of
from hyperinr.studies.page.galleries import Plate, sheet
from hyperinr.studies.page.tables import Cell, Column, Table
from hyperinr.studies.results import ImageResults
from hyperinr.training.record import TrainingRecord


@dataclass
class Page:
    """Each method adds to the section. Text stays text: only a template can add markup."""

    data: Manifest
    records: dict[str, TrainingRecord]
    """Every model's, in the order of params.yaml."""
    folder: Path
    """The study's output."""
    output: Path
    """The report's."""
    html: list[Markup] = field(default_factory=list)
    headlines: list[tuple[str, str, str, str, Mapping[str, str]]] = field(default_factory=list)

    def headline(self, title: str, figure: str, unit: str, detail: str, baselines: Mapping[str, str]) -> None:
        """A card at the top of the report. Choose its model without looking at the test split."""
        self.headlines.append((title, figure, unit, detail, baselines))

    def text(self, paragraph: str) -> None:
        self.html.append(Markup("<p>{}</p>").format(paragraph))

    def notes(self, sentences: Sequence[str]) -> None:
        self.template("{{ parts.notes(sentences) }}", sentences=sentences)

    def table(
        self, name: str, columns: Mapping[str, str], rows: Iterable[Sequence[Cell]], caption: str = ""
    ) -> None:
        """Also written as tables/NAME.csv. `columns` maps a title to a format such as ".2f", or to ""."""
        table = Table(name, [Column(*column) for column in columns.items()], [list(row) for row in rows])
        self.template("{{ parts.table(table, caption) }}", table=table, caption=caption)

    def chart(self, title: str, curves: Mapping[str, Curve], x_label: str, y_label: str) -> None:
        """A line for each (x, y). A model keeps its colour from chart to chart."""
        chart = line_chart(curves, looks_of(dict.fromkeys([*self.records, *curves])), x_label, y_label)
        self.template("{{ parts.charts(charts) }}", charts={title: chart})

    def template(self, source: str | Path, **values: Any) -> None:
        """Jinja, as text or a file. It sees `page`, `data`, and the macros of parts.html as `parts`."""
        text = source.read_text(encoding="utf-8") if isinstance(source, Path) else source
        template = _environment().from_string('{% import "parts.html" as parts with context %}' + text)
        self.html.append(Markup(template.render(values, page=self, data=self.data)))

    def save_table(self, table: Table) -> bytes:
        path = self.output / "tables" / f"{table.name}.csv"
        write_csv(path, [column.title for column in table.columns], table.rows)
        return path.read_bytes()

    def save_curves(self, name: str, header: str, rows: Iterable[Sequence[object]]) -> None:
        """As plots/NAME.csv, for `dvc plots`."""
        write_csv(self.output / "plots" / f"{name}.csv", header.split(), rows, plain=True)

    def save_picture(self, owner: str, label: str, plate: Plate) -> None:
        """For the MLflow run of `owner`."""
        write_picture(sheet(plate), self.output / "pictures" / owner / f"{label}.png")

    def costs(self, method: str) -> list[Cell]:
        record = self.records.get(method)
        return [record.parameters, record.seconds] if record else ["", ""]

    def model_looks(self) -> tuple[dict[str, str], Looks]:
        """Each model's label, which names its backbone, and a look that it keeps in every chart."""
        kinds = {name: record.settings.backbone.kind for name, record in self.records.items()}
        labels = {name: name if kind in name else f"{name} ({kind})" for name, kind in kinds.items()}
        return labels, looks_of(labels.values())

    def lpips_notes(self, results: ImageResults) -> list[str]:
        """A score flatters the models that were trained on it."""
        return [
            f"{name} was trained with a VGG LPIPS term in its loss, so this score favours it."
            for name in results.figures()
            if results.lpips_backbone == "vgg" and "lpips" in self.records[name].settings.train.terms
        ]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        embedded=_data_uri,
        png=lambda picture: _data_uri(encode_png(picture), "image/png"),
        decibels=lambda value: "failed" if value is None else f"{value:.1f} dB",
        counted=counted,
        number="{:,}".format,
    )
    return environment


def _data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
