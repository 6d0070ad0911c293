"""Reconstruction in the report: tables, and sample images with their errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.studies.evaluate import EvaluateResults
from hyperinr.studies.page.galleries import Plate, Samples, as_pictures, brightening
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import (
    COSTS,
    METHOD,
    NUMBERS,
    Column,
    Table,
    quality,
    quality_columns,
)
from hyperinr.studies.results import read_samples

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
    for name, row in results.models.items():
        if row.scores.psnr is not None:
            detail = f"{name}, from {row.scores.numbers:,} numbers an image"
            beside = {scores.method: f"{scores.psnr:.2f} dB" for scores in row.baselines}
            page.headline("One pass", f"{row.scores.psnr:.2f}", "dB", detail, beside)
            break
    page.template(
        Path(__file__).with_suffix(".html"),
        results=results,
        table=_reconstruction(results, page),
        whole=_whole_images(results, page),
        gallery=gallery,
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


def _reconstruction(results: EvaluateResults, page: Page) -> Table:
    table = Table(
        "reconstruction",
        [METHOD, NUMBERS, *quality_columns(results), Column("PSNR, float16 latent", ".2f"), *COSTS],
    )
    for size in dict.fromkeys(row.scores.numbers for row in results.models.values()):
        group = [row for row in results.models.values() if row.scores.numbers == size]
        lines = [(row.scores, row.float16_psnr) for row in group]
        for scores, float16 in [*lines, *((baseline, "") for baseline in group[0].baselines)]:
            table.rows.append([*quality(scores), float16, *page.costs(scores.method)])
    return table


def _whole_images(results: EvaluateResults, page: Page) -> Table:
    rows = results.models.values()
    found = [*(row.whole for row in rows), *(row.whole_thumbnail for row in rows)]
    distinct = {scores.method: scores for scores in found if scores}
    return Table(
        "whole-images",
        [METHOD, NUMBERS, *quality_columns(results)[:2], *COSTS],
        [[*quality(scores)[:4], *page.costs(name)] for name, scores in distinct.items()],
    )
