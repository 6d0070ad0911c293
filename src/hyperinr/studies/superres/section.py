"""Super-resolution in the report: tables, sliders and crops."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyperinr.io.images.picture import Picture
from hyperinr.metrics.scores import BICUBIC, LANCZOS, TRUE_IMAGE
from hyperinr.studies.page.galleries import Plate, Samples, as_pictures, brightening
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import (
    COSTS,
    METHOD,
    MODEL,
    NUMBERS,
    Column,
    Table,
    quality,
    quality_columns,
)
from hyperinr.studies.results import read_samples
from hyperinr.studies.superres import CLEAN, REAL_FILES, WHOLE_SIDE, Enlargement, SuperresResults

RESIDUAL_GAIN = 4
CROPS = 3
CROP_SIDE = 64
GAIN = Column("Gain (dB)", "+.2f")


@dataclass(frozen=True)
class Enlarged:
    """One trial of super-resolution."""

    crops: Plate
    mosaics: dict[str, Picture]
    """Bicubic's samples and the first model's, each as one picture, for the slider."""
    gain: int


def write(results: SuperresResults, page: Page) -> None:
    clean, enlarged = [row for row in results.enlargements if row.trial.input == CLEAN], {}
    for row in clean:
        label = row.trial.label
        enlarged[label] = make_enlarged(read_samples(page.folder, label), list(row.models))
        for name in row.models:
            methods = [TRUE_IMAGE, BICUBIC, LANCZOS, name, residual_of(name)]
            page.save_picture(name, label, {method: enlarged[label].crops[method] for method in methods})
    _headline(clean, page)
    page.template(
        Path(__file__).with_suffix(".html"),
        superres=results,
        clean=clean,
        enlarged=enlarged,
        table=_super_resolution(results, page, whole=False),
        whole_table=_super_resolution(results, page, whole=True),
        real_files=_real_files(results, page),
        WHOLE_SIDE=WHOLE_SIDE,
        RESIDUAL_GAIN=RESIDUAL_GAIN,
    )


def _headline(clean: list[Enlargement], page: Page) -> None:
    for name, record in page.records.items():
        rows = [row for row in clean if name in row.models]
        for row in sorted(rows, key=lambda row: row.trial.scale != record.settings.model_dump().get("scale")):
            if (gain := row.gain(row.models[name])) is not None:
                title, detail = f"Enlarged x{row.trial.scale}", f"{name}, {gain:+.2f} dB against bicubic"
                baselines = {"bicubic": f"{row.bicubic.psnr:.2f} dB", "Lanczos": f"{row.lanczos.psnr:.2f} dB"}
                page.headline(title, f"{row.models[name].psnr:.2f}", "dB", detail, baselines)
                return


def make_enlarged(samples: Samples, models: Sequence[str]) -> Enlarged:
    gain = brightening(samples)
    shown = {method: samples[method] * gain for method in [TRUE_IMAGE, BICUBIC, *models, LANCZOS]}
    mosaics = {method: _mosaic(shown[method]) for method in (BICUBIC, models[0])}
    shown |= {residual_of(name): 0.5 + RESIDUAL_GAIN * (shown[name] - shown[BICUBIC]) for name in models}
    windows = [_hardest(error) for error in np.square(shown[BICUBIC] - shown[TRUE_IMAGE])[:CROPS]]
    crops = {
        method: as_pictures(np.stack([images[index][window] for index, window in enumerate(windows)]))
        for method, images in shown.items()
    }
    return Enlarged(crops, mosaics, gain)


def residual_of(model: str) -> str:
    return f"residual of {model}"


def _hardest(error: np.ndarray) -> tuple[slice, slice]:
    """The crop with the most error; a photo's centre may be blank."""
    tops, lefts = (range(0, max(side - CROP_SIDE, 0) + 1, 16) for side in error.shape[:2])
    windows = [np.s_[top : top + CROP_SIDE, left : left + CROP_SIDE] for top in tops for left in lefts]
    return max(windows, key=lambda window: error[window].sum())


def _mosaic(images: np.ndarray) -> Picture:
    rows = 2 if len(images) >= 4 else 1
    columns = len(images) // rows
    grid = np.vstack([np.hstack(list(images[row * columns :][:columns])) for row in range(rows)])
    return as_pictures(grid[None])[0]


def _super_resolution(results: SuperresResults, page: Page, *, whole: bool) -> Table:
    psnr, *others = quality_columns(results)
    table = Table(
        "super-resolution" + "-whole" * whole,
        [METHOD, Column("Scale"), psnr, GAIN, *others, NUMBERS, *COSTS][: 5 if whole else None],
    )
    for row in results.enlargements:
        if row.trial.input == CLEAN and whole == (row.trial.side is None):
            for scores in [*row.models.values(), row.bicubic, row.lanczos]:
                name, numbers, decibels, *rest = quality(scores)
                gain = "" if scores is row.bicubic else row.gain(scores)
                cells = [name, f"x{row.trial.scale}", decibels, gain, *rest, numbers]
                table.rows.append([*cells, *page.costs(scores.method)][: len(table.columns)])
    return table


def _real_files(results: SuperresResults, page: Page) -> Table:
    psnr, ssim, _ = quality_columns(results)
    baselines = [
        Column("Bicubic (dB)", ".2f"),
        Column("Lanczos (dB)", ".2f"),
        Column("Bicubic's SSIM", ".4f"),
    ]
    table = Table(
        "real-files",
        [MODEL, Column("Input"), GAIN, psnr, *baselines[:2], ssim, baselines[2], Column("Images")],
    )
    for model in page.records:
        for row in results.enlargements:
            if row.trial.input != CLEAN and (scores := row.models.get(model)):
                decibels = row.gain(scores), scores.psnr, row.bicubic.psnr, row.lanczos.psnr
                images = f"{scores.images:,} " + (f"of {row.trial.side} px" if row.trial.side else "whole")
                table.rows.append(
                    [model, REAL_FILES[row.trial.input], *decibels, scores.ssim, row.bicubic.ssim, images]
                )
    return table
