"""The single-image study in the report: a table, curves and crops."""

from pathlib import Path

import numpy as np

from hyperinr.metrics.scores import BICUBIC, TRUE_IMAGE
from hyperinr.studies.fit import DEFAULT_FIT, EDGES, PICTURES, FitResults, SingleImage
from hyperinr.studies.page.charts import fitting_charts, looks_of
from hyperinr.studies.page.galleries import Plate, Samples, as_pictures
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import COSTS, METHOD, Column, Table
from hyperinr.studies.results import read_samples


def write(results: FitResults, page: Page) -> None:
    default = results.methods[DEFAULT_FIT]
    adam = max(row.best.psnr for row in results.methods.values() if row is not default)
    steps, size = default.last.step, results.size
    detail = f"the default fit, {steps:,} steps, on the fitted pixels of one {size} px image"
    baselines = {f"Adam, {results.steps:,} steps": f"{adam:.2f} dB"}
    page.headline("Single image", f"{default.best.psnr:.2f}", "dB", detail, baselines)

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


def _single_image(results: FitResults) -> Table:
    fitted = [Column("Last PSNR", ".2f"), Column("Best PSNR", ".2f"), Column("Best step", ",")]
    unseen = [Column("Held-out PSNR", ".2f"), Column("PSNR at x2", ".2f")]
    errors = [Column("MSE", ".2e"), Column("Sobel MSE", ".2e")]
    table = Table(
        "single-image", [METHOD, *fitted, *unseen, *errors, *COSTS], [], lambda row: row[0] == BICUBIC
    )
    for name, row in results.methods.items():
        decibels = row.last.psnr, row.best.psnr, row.best.step, row.unseen.held_out, row.unseen.enlarged
        table.rows.append(
            [name, *decibels, row.last.mse, row.last.sobel_mse, row.parameters, row.curve.seconds[-1]]
        )
    table.rows.append(
        [BICUBIC, "", "", "", results.bicubic.held_out, results.bicubic.enlarged, "", "", "", ""]
    )
    return table
