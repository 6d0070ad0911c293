"""The single-image study in the report: a table, curves and crops."""

from pathlib import Path

import numpy as np

from hyperinr.metrics.intervals import Capped
from hyperinr.metrics.scores import BICUBIC, MAX_PSNR, TRUE_IMAGE
from hyperinr.studies.fit import EDGES, PICTURES, FitResults, FitScores, SingleImage
from hyperinr.studies.page.charts import fitting_charts, looks_of
from hyperinr.studies.page.galleries import Plate, Samples, as_pictures
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import COSTS, METHOD, Column, Table, card_figure, decibels
from hyperinr.studies.results import read_samples


def write(results: FitResults, page: Page) -> None:
    name, row = max(results.methods.items(), key=lambda item: item[1].best.psnr)
    detail = f"{name}, on the fitted pixels of one {results.size} px image."
    unseen = {"held out": decibels(row.unseen.held_out), "bicubic there": decibels(results.bicubic.held_out)}
    page.headline("Single image", *card_figure(_decibels(row.best)), detail, unseen)

    fits = _plate(results, read_samples(page.folder, PICTURES), read_samples(page.folder, EDGES))
    page.save_picture(SingleImage().own_run, "fits", fits)
    curves = {
        name: (row.curve.steps, row.curve.seconds, row.curve.psnr) for name, row in results.methods.items()
    }
    points = [[name, *point] for name, curve in curves.items() for point in zip(*curve, strict=True)]
    page.save_curves("single-image", "method step seconds psnr", points)
    charts = fitting_charts(curves, looks_of(curves), "seconds")
    page.template(
        Path(__file__).with_suffix(".html"),
        study=results,
        table=_single_image(results),
        charts=charts,
        fits=fits,
    )


def _plate(results: FitResults, pictures: Samples, edges: Samples) -> Plate:
    """For each method the whole image, its crops and its edges."""
    windows = [
        np.s_[:, :, :],
        *(np.s_[:, y : y + height, x : x + width] for x, y, width, height in results.crops),
    ]
    return {
        method: [
            as_pictures(view)[0] for view in [*(pictures[method][part] for part in windows), edges[method]]
        ]
        for method in [TRUE_IMAGE, *results.methods]
    }


def _decibels(scores: FitScores) -> float:
    return Capped(scores.psnr, scores.step) if scores.psnr >= MAX_PSNR else scores.psnr


def _single_image(results: FitResults) -> Table:
    scores = [Column(title, ".2f") for title in ("Best PSNR", "Held-out PSNR", "PSNR at x2", "Last PSNR")]
    others = [Column("Best step", ","), Column("MSE", ".2e"), Column("Sobel MSE", ".2e")]
    columns = [METHOD, *scores, *others, Column("Matrix moved by", ".1%"), *COSTS]
    table = Table("single-image", columns, [], lambda row: row[0] == BICUBIC)
    for name, row in results.methods.items():
        psnr = _decibels(row.best), row.unseen.held_out, row.unseen.enlarged, _decibels(row.last)
        rest = row.best.step, row.last.mse, row.last.sobel_mse, row.matrix_change or ""
        table.rows.append([name, *psnr, *rest, row.parameters, row.curve.seconds[-1]])
    table.rows.append([BICUBIC, "", results.bicubic.held_out, results.bicubic.enlarged, *[""] * 7])
    return table
