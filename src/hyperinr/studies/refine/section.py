"""Refinement in the report: tables, and curves by model, method and start."""

from pathlib import Path
from typing import get_args

from hyperinr.studies.page.charts import Chart, mean_curve
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import COSTS, MODEL, Cell, Column, Table, card_figure, counted, decibels
from hyperinr.studies.refine import Progress, Refinement, RefineResults, Start
from hyperinr.studies.results import capped

STARTS = get_args(Start)
METHODS = {"preconditioned": "preconditioned", "adam": "Adam"}
FITTED, SECONDS = "PSNR on the fitted pixels (dB)", "seconds an image"
REFINED, BETWEEN = Column("Refined, on the fitted pixels", ".2f"), Column("Refined, between pixels", ".2f")
BRIEF_SECONDS = 0.02


def write(results: RefineResults, page: Page) -> None:
    rows, shown = results.models, page.shown(results.models)
    seeds = {name: [rows[seed] for seed in page.groups[name].records] for name in shown}
    drawn = {seed: rows[seed] for name in shown for seed in page.groups[name].records}
    by_step = {name: _by_step(row) for name, row in drawn.items()}
    by_time = {name: (row.seconds, row.psnr) for name, row in drawn.items()}
    brief = [
        name
        for name, row in rows.items()
        if row.curve().seconds[-1] * results.compared_images < BRIEF_SECONDS
    ]
    _headline(results, page)
    page.template(
        Path(__file__).with_suffix(".html"),
        results=results,
        steps=len(rows[shown[0]].psnr) - 1,
        by_method=_methods(results),
        table=_refinement(results, page),
        by_start=_starts(results),
        charts={
            "Against time": page.chart_of(by_time, SECONDS, FITTED),
            "Against steps": page.chart_of(by_step, "steps", FITTED),
        },
        model_charts={
            page.groups[name].label: _charts(page.groups[name].label, seeds[name]) for name in shown
        },
        brief=list(dict.fromkeys(group.entry for group in page.groups_of(brief))),
    )
    points = [[name, *point] for name, row in rows.items() for point in _points(row)]
    page.save_curves("refinement", "model step seconds psnr", points)
    points = [
        [name, method, curve.start, *point]
        for name, row in rows.items()
        for method, curve in [
            *((curve.method, curve) for curve in row.curves),
            ("timed adam", row.timed_adam),
        ]
        for point in _points(curve)
    ]
    page.save_curves("refinement-methods", "model method start step seconds psnr", points)


def _headline(results: RefineResults, page: Page) -> None:
    rows, group = results.models, page.best(results.models)
    first, images = rows[group.first], counted(results.compared_images, "test image")
    beside = {
        "before": decibels(group.mean(lambda name: capped(rows[name].curve().psnr[0]))),
        "Adam in the same time": decibels(group.mean(lambda name: rows[name].timed_adam.final)),
        "between pixels": decibels(group.mean(lambda name: capped(rows[name].between.after))),
        "bicubic there": decibels(capped(first.between.bicubic)),
    }
    detail = f"{group.title}, on the fitted pixels of {images}, with {first.weights:,} weights each."
    figure = card_figure(group.mean(lambda name: rows[name].curve().final))
    page.headline(f"Refined, up to {counted(len(first.psnr) - 1, 'step')}", *figure, detail, beside)


def _methods(results: RefineResults) -> Table:
    adam = [Column("Adam in the same time", ".2f"), Column("Gain (dB)", "+.2f")]
    clocks = [Column("Seconds an image", ".3f"), Column("Adam's seconds", ".3f"), Column("Adam's steps", ",")]
    table = Table(
        "refinement-methods",
        [MODEL, REFINED, *adam, BETWEEN, *clocks, Column("Adam, given all the steps", ".2f")],
    )
    for name, row in results.models.items():
        ours, timed = row.curve(), row.timed_adam
        scores: list[Cell] = [
            name,
            ours.final,
            timed.final,
            _gain(row.gain_over_adam),
            capped(row.between.after),
        ]
        table.rows.append(
            [*scores, ours.seconds[-1], timed.seconds[-1], len(timed.psnr) - 1, row.curve("adam").final]
        )
    return table


def _refinement(results: RefineResults, page: Page) -> Table:
    before = [Column("Before, on the fitted pixels", ".2f"), Column("Before, between pixels", ".2f")]
    rest = [Column("Bicubic, between pixels", ".2f"), Column("Weights kept", ","), *COSTS]
    table = Table("refinement", [MODEL, REFINED, BETWEEN, *before, *rest])
    for name, row in results.models.items():
        scores = row.between.after, row.psnr[0], row.between.before, row.between.bicubic
        table.rows.append([name, row.final, *map(capped, scores), row.weights, *page.costs(name)])
    return table


def _starts(results: RefineResults) -> Table:
    compared = [(method, start) for method in METHODS for start in STARTS]
    summary = [
        Column("Generated over base (dB)", "+.2f"),
        Column("Generated weights end"),
        Column("Images won", ","),
    ]
    scores = [Column(f"{METHODS[method]}, {start}", ".2f") for method, start in compared]
    table = Table("refinement-starts", [MODEL, *summary, *scores])
    for name, row in results.models.items():
        cells: list[Cell] = [name, _gain(row.gain_over_base), row.verdict_over_base, row.wins_over_base[0]]
        table.rows.append([*cells, *(row.curve(*curve).final for curve in compared)])
    return table


def _charts(label: str, seeds: list[Refinement]) -> dict[str, Chart]:
    timed = {"preconditioned": [row.curve() for row in seeds], "Adam": [row.timed_adam for row in seeds]}
    by_time = {name: mean_curve([(one.seconds, one.psnr) for one in own]) for name, own in timed.items()}
    by_start, looks = {}, {"preconditioned": (0, 0), "Adam": (0, 1)}
    for dashes, method in enumerate(METHODS):  # the legend has a column for each method
        for colour, start in enumerate(STARTS):
            looks[name := f"{METHODS[method]}, {start}"] = colour, dashes
            by_start[name] = mean_curve([_by_step(row.curve(method, start)) for row in seeds])
    return {
        f"{label}: at equal time": Chart(by_time, looks, SECONDS, FITTED),
        f"{label}: by start": Chart(by_start, looks, "steps", FITTED),
    }


def _gain(gain: float | None) -> Cell:
    return "none at the cap" if gain is None else gain


def _by_step(progress: Progress) -> tuple[range, list[float]]:
    return range(len(progress.psnr)), progress.psnr


def _points(progress: Progress) -> list[tuple[int, float, float]]:
    return list(zip(range(len(progress.psnr)), progress.seconds, progress.psnr, strict=True))
