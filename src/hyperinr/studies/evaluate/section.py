"""Reconstruction in the report: tables, and sample images with their errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from hyperinr.metrics.scores import TRUE_IMAGE, Scores
from hyperinr.studies.evaluate import EvaluateResults
from hyperinr.studies.fine_tuning.section import write_duels
from hyperinr.studies.page.galleries import Plate, Samples, as_pictures, brightening
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import (
    COSTS,
    METHOD,
    NUMBERS,
    PSNR,
    SSIM,
    VALIDATION,
    Cell,
    Column,
    Table,
    lpips_column,
)
from hyperinr.studies.results import capped, difference, read_samples

ERROR_COLOURS = colormaps["magma"]  # its brightness rises steadily, so it reads without colour vision
ERROR_RANGE = 0.15


@dataclass(frozen=True)
class Gallery:
    images: Plate
    """The true images first."""
    errors: Plate
    gain: int
    """How much dark images are brightened."""

    @property
    def largest_error(self) -> float:
        """The error at which the colour scale ends."""
        return ERROR_RANGE / self.gain

    def plate(self, methods: Sequence[str]) -> Plate:
        plate = {TRUE_IMAGE: self.images[TRUE_IMAGE]}
        for method in methods:
            plate[method] = self.images[method]
            plate[f"its error, 0 to {self.largest_error:.2g} ({method})"] = self.errors[method]
        return plate


def write(results: EvaluateResults, page: Page) -> None:
    baselines = {name: [scores.method for scores in row.baselines] for name, row in results.models.items()}
    methods = [*baselines, *(method for methods in baselines.values() for method in methods)]
    gallery = make_gallery(read_samples(page.folder, "reconstruction"), methods)
    for name, methods in baselines.items():
        page.save_picture(name, "reconstruction", gallery.plate([name, *methods]))
    write_duels(results.duels, page)
    _headline(results, page)
    shown = page.shown(results.models)
    page.template(
        Path(__file__).with_suffix(".html"),
        results=results,
        table=_reconstruction(results, page),
        whole=_whole_images(results, page),
        gallery=gallery,
        shown=dict.fromkeys([TRUE_IMAGE, *shown, *(method for name in shown for method in baselines[name])]),
        ramp=[to_hex(colour) for colour in ERROR_COLOURS(np.linspace(0, 1, 9))],
    )


def make_gallery(samples: Samples, methods: Sequence[str]) -> Gallery:
    truth, gain = samples[TRUE_IMAGE], brightening(samples)
    errors = {
        method: np.abs(np.nan_to_num(samples[method]) - truth).mean(-1) * gain / ERROR_RANGE
        for method in methods
    }
    return Gallery(
        {method: as_pictures(samples[method] * gain) for method in [TRUE_IMAGE, *methods]},
        {method: as_pictures(ERROR_COLOURS(error)[..., :3]) for method, error in errors.items()},
        gain,
    )


def _headline(results: EvaluateResults, page: Page) -> None:
    rows, group = results.models, page.best(results.models)
    first = rows[group.first]
    peers = [first.thumbnail] if first.pca_psnr is None else first.baselines
    baselines = {scores.method: scores.psnr for scores in peers}
    detail = f"Test PSNR, from a latent of {first.scores.numbers:,} numbers."
    page.psnr_headline("One pass", group, lambda name: rows[name].scores.psnr, baselines, detail)


def _reconstruction(results: EvaluateResults, page: Page) -> Table:
    """Models of one latent size stand together, above their baselines."""

    def cells(scores: Scores, over_pca: Cell = "", float16: Cell = "") -> list[Cell]:
        name, psnr = scores.method, capped(scores.psnr)
        sizes = [name, psnr, over_pca, scores.numbers, scores.ssim, scores.lpips]
        return [*sizes, *page.validation(name), float16, *page.costs(name)]

    first = [METHOD, PSNR, Column("Over PCA (dB)", "+.2f"), NUMBERS, SSIM, lpips_column(results)]
    rounded = Column("PSNR, float16 latent", ".2f", is_aside=True)
    table = Table("reconstruction", [*first, *VALIDATION, rounded, *COSTS])
    for size in dict.fromkeys(row.scores.numbers for row in results.models.values()):
        rows = [row for row in results.models.values() if row.scores.numbers == size]
        for row in rows:
            over_pca = difference(capped(row.scores.psnr), row.pca_psnr)
            table.rows.append(cells(row.scores, over_pca, capped(row.float16_psnr)))
        table.rows += map(cells, rows[0].baselines)
    return page.mark_lpips(table, results)


def _whole_images(results: EvaluateResults, page: Page) -> Table:
    rows = results.models.values()
    found = filter(None, [*(row.whole for row in rows), *(row.whole_thumbnail for row in rows)])
    return Table(
        "whole-images",
        [METHOD, PSNR, NUMBERS, SSIM, *COSTS],
        [[one.method, capped(one.psnr), one.numbers, one.ssim, *page.costs(one.method)] for one in found],
    )
