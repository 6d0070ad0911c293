"""One section of the report. Its pictures are embedded, so the page is one file that needs no network."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hyperinr.data.prepared import Manifest
from hyperinr.io.images.writing import encode_png, write_picture
from hyperinr.io.tables import write_csv
from hyperinr.settings.sweep import SEED, SweepPoint
from hyperinr.studies.page.charts import Chart, Curve, looks_of, mean_curve
from hyperinr.studies.page.galleries import Plate, sheet
from hyperinr.studies.page.groups import Figure, Group, group_models
from hyperinr.studies.page.table_files import save_csv, save_latex
from hyperinr.studies.page.tables import (
    LPIPS_NETWORKS,
    Cell,
    Column,
    Table,
    View,
    card_figure,
    counted,
    decibels,
    show,
)
from hyperinr.studies.results import ImageResults, capped, difference
from hyperinr.training.record import TrainingRecord


@dataclass
class Page:
    """Each method adds to the section. Text stays text: only a template can add markup.

    Give tables a row, and charts a curve, under each model's name. The page averages a sweep's seeds.
    """

    data: Manifest
    records: dict[str, TrainingRecord]
    """Every model's, in the order of params.yaml."""
    folder: Path
    """The study's output."""
    output: Path
    """The report's."""
    name: str = ""
    """Begins the names of its charts' files."""
    points: Mapping[str, SweepPoint | None] = field(default_factory=dict)
    html: list[Markup] = field(default_factory=list)
    headlines: list[tuple[str, str, str, str, Mapping[str, str]]] = field(default_factory=list)
    has_model_rows: bool = False

    @cached_property
    def groups(self) -> dict[str, Group]:
        """Each model's, which holds its other seeds."""
        return group_models(self.records, self.points)

    def groups_of(self, names: Iterable[str]) -> list[Group]:
        return list(dict.fromkeys(self.groups[name] for name in names if name in self.groups))

    def best(self, names: Iterable[str]) -> Group:
        """By PSNR on validation, among those that do the first one's job: x2 always outscores x4."""
        groups = self.groups_of(names)
        peers = (group for group in groups if group.record.job == groups[0].record.job)
        return max(peers, key=lambda group: group.validation_psnr)

    def shown(self, names: Iterable[str]) -> list[str]:
        """The models whose pictures to show: of a sweep, the first seed at its best numbers."""
        families: dict[str, list[str]] = {}
        for group in self.groups_of(names):
            families.setdefault(group.family, []).append(group.first)
        return [self.best(members).first for members in families.values()]

    def headline(self, title: str, figure: str, unit: str, detail: str, baselines: Mapping[str, str]) -> None:
        """A card at the top of the report. Choose its model without the test split, as `best` does."""
        self.headlines.append((title, figure, unit, detail, baselines))

    def psnr_headline(
        self, title: str, group: Group, psnr: Figure, baselines: Mapping[str, float | None], detail: str
    ) -> None:
        """The card of the `best` group: its PSNR, its margin over each baseline's, and what training gave."""
        mean, margins = group.mean(lambda name: capped(psnr(name))), {}
        for name, theirs in baselines.items():
            gain = difference(mean, capped(theirs))
            margins[f"over {name} ({show(capped(theirs), '.2f')})"] = (
                "" if gain is None else decibels(gain, "+.2f")
            )
        # A closed-form initialisation beats the baselines by itself, whatever the backbone.
        trained = group.mean(self._added_by_training)
        if trained is not None:
            margins["added by training, on validation"] = decibels(trained, "+.2f")
        has_peers = any(
            other is not group and other.record.job == group.record.job for other in self.groups.values()
        )
        detail = f"{'Best on validation: ' * has_peers}{group.title}. {detail}"
        self.headline(title, *card_figure(mean), detail, margins)

    def text(self, paragraph: str) -> None:
        self.html.append(Markup("<p>{}</p>").format(paragraph))

    def notes(self, sentences: Sequence[str]) -> None:
        self.template("{{ parts.notes(sentences) }}", sentences=sentences)

    def table(
        self, name: str, columns: Mapping[str, str], rows: Iterable[Sequence[Cell]], caption: str = ""
    ) -> None:
        """Also saved in tables/ as CSV and LaTeX. `columns` maps a title to a format: ".2f", or ""."""
        table = Table(name, [Column(*column) for column in columns.items()], [list(row) for row in rows])
        self.template("{{ parts.table(table, caption) }}", table=table, caption=caption)

    def chart(self, title: str, curves: Mapping[str, Curve], x_label: str, y_label: str) -> None:
        """A line for each (x, y), also written to charts/ as SVG and PDF."""
        self.template("{{ parts.charts(charts) }}", charts={title: self.chart_of(curves, x_label, y_label)})

    def chart_of(self, curves: Mapping[str, Curve], x_label: str, y_label: str) -> Chart:
        """A model's line names its backbone, and keeps its colour from chart to chart."""
        labels = {}
        for name, group in self.groups.items():
            kind = group.record.settings.backbone.kind
            labels[name] = group.label if kind in group.label else f"{group.label} ({kind})"
        lines: dict[str, list[Curve]] = {}
        for name, curve in curves.items():
            lines.setdefault(labels.get(name, name), []).append(curve)
        looks = looks_of(dict.fromkeys([*labels.values(), *lines]))
        return Chart({label: mean_curve(seeds) for label, seeds in lines.items()}, looks, x_label, y_label)

    def template(self, source: str | Path, **values: Any) -> None:
        """Jinja, as text or a file. It sees `page`, `data`, and the macros of parts.html as `parts`."""
        text = source.read_text(encoding="utf-8") if isinstance(source, Path) else source
        template = _environment().from_string('{% import "parts.html" as parts with context %}' + text)
        self.html.append(Markup(template.render(values, page=self, data=self.data)))

    def save_table(self, table: Table, caption: str = "") -> tuple[View, list[Path]]:
        """The table to show, and its files. Where seeds are averaged, NAME-runs.csv has a row for each."""
        view, stem = table.grouped(self.groups), _file_name(table.name)
        self.has_model_rows |= any(row.model for row in view.rows)
        files = [self.output / "tables" / f"{stem}{end}" for end in (".csv", ".tex", "-runs.csv")]
        are_averaged = any(len(self.groups[row.model].records) > 1 for row in view.rows if row.model)
        save_csv(view, self.records, files[0], without=SEED * are_averaged)
        save_latex(view, view.caption(caption), files[1])
        if view.has_seeds:
            save_csv(table.by_run(self.groups), self.records, files[2])
        return view, files[: 2 + view.has_seeds]

    def save_chart(self, title: str, chart: Chart) -> tuple[Path, Path]:
        """Its SVG and PDF files."""
        folder, stem = self.output / "charts", _file_name(f"{self.name} {title}".lower())
        folder.mkdir(exist_ok=True)
        names = (folder / (f"{stem}-{number}.svg" if number > 1 else f"{stem}.svg") for number in count(1))
        svg = next(path for path in names if not path.exists())
        chart.save(svg, pdf := svg.with_suffix(".pdf"))
        return svg, pdf

    def save_curves(self, name: str, header: str, rows: Iterable[Sequence[object]]) -> None:
        """As plots/NAME.csv, for `dvc plots`."""
        write_csv(self.output / "plots" / f"{name}.csv", header.split(), rows, plain=True)

    def save_picture(self, owner: str, label: str, plate: Plate) -> None:
        """For the MLflow run of `owner`."""
        write_picture(sheet(plate), self.output / "pictures" / owner / f"{label}.png")

    def costs(self, method: str) -> list[Cell]:
        record = self.records.get(method)
        return [record.parameters, record.seconds] if record else ["", ""]

    def validation(self, method: str) -> list[Cell]:
        record = self.records.get(method)
        return [record.best_psnr, record.start_psnr] if record else ["", ""]

    def mark_lpips(self, table: Table, results: ImageResults) -> Table:
        """A score flatters the models that were trained on it. A column says so, also in the files."""
        trained = {
            name: f"favoured: trained on LPIPS ({LPIPS_NETWORKS[term.get('backbone', 'vgg')]})"
            for name, record in self.records.items()
            if (term := record.settings.train.terms.get("lpips")) is not None
        }
        if results.lpips_backbone != "none" and any(row[0] in trained for row in table.rows):
            place = 1 + [column.title.split()[0] for column in table.columns].index("LPIPS")
            table.columns.insert(place, Column("Note on LPIPS"))
            for row in table.rows:
                row.insert(place, trained.get(str(row[0]), ""))
        return table

    def _added_by_training(self, name: str) -> float | None:
        return difference(capped(self.records[name].best_psnr), capped(self.records[name].start_psnr))


def _file_name(title: str) -> str:
    return re.sub(r"\W+", "-", title)[:80].strip("-") or "untitled"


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
        embedded=lambda path, media_type: _data_uri(path.read_bytes(), media_type),
        png=lambda picture: _data_uri(encode_png(picture), "image/png"),
        decibels=lambda value: "failed" if value is None else decibels(capped(value), ".1f"),
        counted=counted,
        number="{:,}".format,
    )
    return environment


def _data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
