"""Gather the training records and each study's section into one page, with tables and pictures beside it."""

import re
import shutil
from collections import defaultdict
from pathlib import Path

from hyperinr import __version__
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.publishing import known_runs, try_publish
from hyperinr.pipeline.tracking.workspace import git_commit
from hyperinr.studies import STANDARD
from hyperinr.studies.page.charts import Curve, line_chart
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import COSTS, MODEL, Column, Table
from hyperinr.studies.results import Results, write_json
from hyperinr.training.record import TrainingRecord

TEMPLATES = Path(__file__).with_name("templates")


def run(settings: Settings, output: Path, *, data: Path, models: Path, **results: Path) -> None:
    """`results` has the standard studies' outputs by name, and `studies`. One without any gets no section."""
    if folder := results.pop("studies", None):
        results |= {name: folder / name for name in settings.studies}
    records = {name: TrainingRecord.read(models / name) for name in settings.models}
    page = Page(PreparedData.open(data).manifest, records, models, output)
    metrics = {name: {"train": _training_figures(record)} for name, record in records.items()}
    sections = []
    for name, study in settings.chosen_studies().items():
        if name in STANDARD and name not in results:
            continue
        if name not in results or not results[name].is_dir():
            raise UsageError(f"The report was given no results of the study {name}.")
        section, found = Page(page.data, records, results[name], output), Results.read(results[name])
        sections.append((study, section))
        if found.skipped:
            section.notes(found.notes)
            continue
        study.report(found := study.results_type.read(results[name]), section)
        for row, figures in found.metrics().items():
            if study.needs_models and row in records:
                metrics[row][name] = figures
            else:  # MLflow takes no comma in a metric's name
                metrics.setdefault(study.own_run, {})[re.sub(r"\W+", "_", row.lower())] = figures
    page.template(
        TEMPLATES / "index.html",
        style=(TEMPLATES / "style.css").read_text(encoding="utf-8"),
        title=settings.report.title or settings.project,
        headlines=[headline for _, section in sections for headline in section.headlines],
        training=_training(page),
        training_charts=_training_charts(page),
        sections=sections,
        project=settings.project,
        runs=known_runs(settings, records),
        commit=git_commit(),
        version=__version__,
    )
    (output / "index.html").write_text(page.html[0], encoding="utf-8", errors="replace")
    write_json(output / "figures.json", metrics)
    write_json(output / "metrics.json", metrics)
    points = [
        [name, point.step, point.seconds, point.loss, point.validation_psnr]
        for name, record in records.items()
        for point in record.history
    ]
    page.save_curves("training", "model step seconds loss validation_psnr", points)
    # DVC's own plot templates would join all models into one line.
    shutil.copyfile(TEMPLATES / "by-model.json", output / "plots" / "by-model.json")
    try_publish(settings, models, output)


def _training_figures(record: TrainingRecord) -> dict[str, float]:
    return {
        "validation_psnr": round(record.best_psnr, 6),
        "parameters": record.parameters,
        "steps": record.steps,
        "seconds": round(record.seconds, 3),
    }


def _training(page: Page) -> Table:
    design = [Column("Layout"), Column("Backbone")]
    figures = [Column("Validation PSNR", ".2f"), Column("Best step", ","), Column("Steps", ",")]
    table = Table("training", [MODEL, *design, *figures, *COSTS, Column("Hardware")])
    for name, record in page.records.items():
        hardware = f"{record.device}, {record.threads} thread{'s' * (record.threads > 1)}"
        hardware += f" in each of {record.processes} processes" * (record.processes > 1)
        kinds = record.settings.layout, record.settings.backbone.kind
        progress = record.best_psnr, record.best_step, record.steps
        table.rows.append([name, *kinds, *progress, *page.costs(name), hardware])
    return table


def _training_charts(page: Page) -> dict[str, bytes]:
    """By title. Tasks and layouts lie decibels apart, and on one axis would flatten each other's curves."""
    labels, looks = page.model_looks()
    groups: dict[str, dict[str, Curve]] = defaultdict(dict)
    for name, record in page.records.items():
        title = f"{record.settings.task.replace('_', '-').capitalize()}, {record.settings.layout} layout"
        if points := record.history:
            groups[title][labels[name]] = [p.seconds for p in points], [p.validation_psnr for p in points]
    return {
        title: line_chart(curves, looks, "seconds of training", "validation PSNR (dB)")
        for title, curves in groups.items()
    }
