"""Refinement in the report: tables, and curves by model, method and start."""

from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from hyperinr.studies.page.charts import Looks, fitting_charts
from hyperinr.studies.page.page import Page, counted
from hyperinr.studies.page.tables import COSTS, MODEL, Column, Table
from hyperinr.studies.refine import Progress, Refinement, RefineResults, Start

STARTS = get_args(Start)
METHODS = {"preconditioned": "preconditioned", "adam": "Adam"}


def write(results: RefineResults, page: Page) -> None:
    rows, (labels, looks) = results.models.items(), page.model_looks()
    _headline(results, page)
    page.template(
        Path(__file__).with_suffix(".html"),
        results=results,
        table=_refinement(results, page),
        by_method=_refinement_methods(results, page),
        between=_between_pixels(results),
        charts=_charts({labels[name]: row for name, row in rows}, looks),
        method_charts={name: _method_charts(row) for name, row in rows},
    )
    points = [[name, *point] for name, row in rows for point in zip(*_curve(row), strict=True)]
    page.save_curves("refinement", "model step seconds psnr", points)
    points = [
        [name, curve.method, curve.start, *point]
        for name, row in rows
        for curve in row.curves
        for point in zip(*_curve(curve), strict=True)
    ]
    page.save_curves("refinement-methods", "model method start step seconds psnr", points)


def _headline(results: RefineResults, page: Page) -> None:
    name, row = next(iter(results.models.items()))
    images, compared = results.images, results.compared_images
    detail = f"{name}, on the fitted pixels of {counted(images, 'image')}, {row.weights:,} weights each"
    over_adam = "over Adam" if compared == images else f"over Adam ({counted(compared, 'image')})"
    baselines = {"before": f"{row.psnr[0]:.2f} dB", over_adam: f"{row.gain_over_adam:+.2f} dB"}
    page.headline(f"Refined, {len(row.psnr) - 1:,} steps", f"{row.psnr[-1]:.2f}", "dB", detail, baselines)


def _method_charts(row: Refinement) -> dict[str, bytes]:
    curves, looks = {}, {}
    for dashes, method in enumerate(METHODS):  # the legend has a column for each method
        for colour, start in enumerate(STARTS):
            label = f"{METHODS[method]}, {start}"
            curves[label], looks[label] = row.curve(method, start), (colour, dashes)
    return _charts(curves, looks)


def _charts(curves: Mapping[str, Progress], looks: Looks) -> dict[str, bytes]:
    return fitting_charts({name: _curve(curve) for name, curve in curves.items()}, looks, "seconds an image")


def _curve(progress: Progress) -> tuple[range, list[float], list[float]]:
    return range(len(progress.psnr)), progress.seconds, progress.psnr


def _refinement(results: RefineResults, page: Page) -> Table:
    figures = [Column("PSNR before", ".2f"), Column("PSNR after", ".2f"), Column("Seconds an image", ".3f")]
    return Table(
        "refinement",
        [MODEL, Column("Weights kept", ","), *figures, *COSTS],
        [
            [name, row.weights, row.psnr[0], row.psnr[-1], row.seconds[-1], *page.costs(name)]
            for name, row in results.models.items()
        ],
    )


def _refinement_methods(results: RefineResults, page: Page) -> Table:
    compared = [(method, start) for start in STARTS for method in METHODS]
    columns = [Column(f"{METHODS[method]}, {start}", ".2f") for method, start in compared]
    summary = [Column("Over Adam (dB)", "+.2f"), Column("Times sooner than Adam", ".1f")]
    table = Table("refinement-methods", [MODEL, Column("Backbone"), *summary, *columns])
    for name, row in results.models.items():
        last: dict[tuple[str, str], float] = {
            (curve.method, curve.start): curve.psnr[-1] for curve in row.curves
        }
        kind = page.records[name].settings.backbone.kind
        table.rows.append(
            [name, kind, row.gain_over_adam, row.speed_over_adam or "", *map(last.get, compared)]
        )
    return table


def _between_pixels(results: RefineResults) -> Table:
    return Table(
        "between-pixels",
        [MODEL, Column("PSNR before", ".2f"), Column("PSNR after", ".2f"), Column("Bicubic", ".2f")],
        [
            [name, row.between.before, row.between.after, row.between.bicubic]
            for name, row in results.models.items()
        ],
    )
