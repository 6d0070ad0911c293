"""The report's section on training."""

from dataclasses import replace

from hyperinr.studies.page.charts import Curve
from hyperinr.studies.page.groups import hardware
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import COSTS, MODEL, VALIDATION, Column, Table

CAPTION = (
    "Each model is its checkpoint with the best PSNR on the validation split, "
    "or its last if PSNR was not all that it was trained for."
)


def write(page: Page) -> None:
    design, steps = [Column("Layout"), Column("Backbone")], [Column("Best step", ","), Column("Steps", ",")]
    scores = [replace(column, is_aside=False) for column in VALIDATION]
    table = Table("training", [MODEL, *design, *scores, *steps, *COSTS, Column("Hardware")])
    in_steps = all(record.settings.train.steps for record in page.records.values())
    curves: dict[str, dict[str, Curve]] = {}
    for name, record in page.records.items():
        settings, group, points = record.settings, page.groups[name], record.history
        figures = *page.validation(name), record.best_step, record.steps, *page.costs(name)
        table.rows.append([name, settings.layout, settings.backbone.kind, *figures, hardware(record)])
        # Tasks and layouts lie decibels apart, and on one axis would flatten each other's curves.
        title = f"{settings.task.replace('_', '-').capitalize()}, {settings.layout} layout"
        if points:
            curves.setdefault(group.family if group.numbers else title, {})[name] = (
                [point.step if in_steps else point.seconds for point in points],
                [point.validation_psnr for point in points],
            )
    labels = "steps" if in_steps else "seconds of training", "validation PSNR (dB)"
    charts = {title: page.chart_of(lines, *labels) for title, lines in curves.items()}
    page.template(
        "{{ parts.table(table, caption) }}{{ parts.charts(charts) }}",
        table=table,
        caption=CAPTION,
        charts=charts,
    )
    rows = [
        [name, point.step, point.seconds, point.loss, point.validation_psnr]
        for name, record in page.records.items()
        for point in record.history
    ]
    page.save_curves("training", "model step seconds loss validation_psnr", rows)
