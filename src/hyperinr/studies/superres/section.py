"""Super-resolution in the report: tables, sliders and crops."""

from collections.abc import Sequence
from pathlib import Path

from hyperinr.metrics.scores import BICUBIC, LANCZOS, TRUE_IMAGE
from hyperinr.studies.fine_tuning.section import write_duels
from hyperinr.studies.page.galleries import Plate, Samples, as_pictures, brightening
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import (
    COSTS,
    METHOD,
    MODEL,
    NUMBERS,
    PSNR,
    SSIM,
    VALIDATION,
    Cell,
    Column,
    Table,
    lpips_column,
)
from hyperinr.studies.results import capped, read_samples
from hyperinr.studies.superres import REAL_FILES, WHOLE_SIDE, Enlargement, SuperresResults
from hyperinr.training.record import TrainingRecord

RESIDUAL_GAIN = 4
GAIN = Column("Gain (dB)", "+.2f")


def write(results: SuperresResults, page: Page) -> None:
    main, galleries = [row for row in results.enlargements if row.trial.is_main], []
    for row in sorted(main, key=lambda row: row.trial.side is not None):
        samples, shown = read_samples(page.folder, row.trial.label), page.shown(row.models)
        crops, residuals = make_crops(samples, list(row.models))
        baselines = {method: crops[method] for method in (TRUE_IMAGE, BICUBIC, LANCZOS)}
        for name in row.models:
            plate = baselines | {name: crops[name], "its residual": residuals[name]}
            page.save_picture(name, row.trial.label, plate)
        plate = dict(baselines)
        for name in shown:
            rivals = {duel.rival.method: duel.role for duel in results.duels if duel.model.method == name}
            label = page.groups[name].label
            plate |= {
                f"{role} of {label}": crops[method] for method, role in rivals.items() if method in crops
            }
            plate |= {name: crops[name], f"residual of {label}": residuals[name]}
        galleries.append((row, page.best(row.models).first, crops, plate, brightening(samples)))
    write_duels(results.duels, page)
    if main:
        _headline(main, page)
    page.template(
        Path(__file__).with_suffix(".html"),
        superres=results,
        main=main,
        galleries=galleries,
        table=_super_resolution([row for row in main if row.trial.side], results, page),
        whole=_by_scale("super-resolution-whole", [row for row in main if not row.trial.side]),
        real_files=_real_files(results, page),
        WHOLE_SIDE=WHOLE_SIDE,
        RESIDUAL_GAIN=RESIDUAL_GAIN,
        BICUBIC=BICUBIC,
        TRUE_IMAGE=TRUE_IMAGE,
    )


def make_crops(samples: Samples, models: Sequence[str]) -> tuple[Plate, Plate]:
    """Each method's pictures, and what each model adds to bicubic."""
    gain = brightening(samples)
    residuals = {name: 0.5 + RESIDUAL_GAIN * gain * (samples[name] - samples[BICUBIC]) for name in models}
    return (
        {method: as_pictures(gain * images) for method, images in samples.items()},
        {name: as_pictures(images) for name, images in residuals.items()},
    )


def _headline(main: list[Enlargement], page: Page) -> None:
    group = page.best(name for name in page.records if any(name in row.models for row in main))
    scale = _scale(group.record)
    row = min((row for row in main if group.first in row.models), key=lambda row: row.trial.scale != scale)
    baselines = {"bicubic": row.bicubic.psnr, "Lanczos": row.lanczos.psnr}
    title, detail = (
        f"Enlarged x{row.trial.scale}",
        f"Test PSNR{', from real inputs' * bool(page.data.pair_scale)}.",
    )
    page.psnr_headline(title, group, lambda name: row.models[name].psnr, baselines, detail)


def _super_resolution(rows: list[Enlargement], results: SuperresResults, page: Page) -> Table:
    table = _by_scale("super-resolution", rows)
    table.columns += [lpips_column(results), NUMBERS, *VALIDATION, *COSTS]
    lines = ((row.trial.scale, one) for row in rows for one in row.scores)
    for cells, (scale, one) in zip(table.rows, lines, strict=True):
        is_trained_scale = one.method in page.records and scale == _scale(page.records[one.method])
        validation = page.validation(one.method if is_trained_scale else "")
        cells += [one.lpips, one.numbers, *validation, *page.costs(one.method)]
    return page.mark_lpips(table, results)


def _scale(record: TrainingRecord) -> int | None:
    """The largest that it was trained for."""
    return record.settings.model_dump().get("scale")


def _real_files(results: SuperresResults, page: Page) -> Table:
    baselines = [Column("Bicubic (dB)", ".2f"), Column("Lanczos (dB)", ".2f")]
    columns = [GAIN, PSNR, *baselines, SSIM, Column("Bicubic's SSIM", ".4f"), Column("Images")]
    table = Table("real-files", [MODEL, Column("Input"), *columns])
    for model in page.records:
        for row in results.enlargements:
            if not row.trial.is_main and (scores := row.models.get(model)):
                psnr = [capped(one.psnr) for one in (scores, row.bicubic, row.lanczos)]
                images = f"{scores.images:,} " + (f"of {row.trial.side} px" if row.trial.side else "whole")
                cells: list[Cell] = [model, REAL_FILES[row.trial.input], row.gain(scores), *psnr]
                table.rows.append([*cells, scores.ssim, row.bicubic.ssim, images])
    return table


def _by_scale(name: str, rows: list[Enlargement]) -> Table:
    return Table(
        name,
        [METHOD, Column("Scale"), PSNR, GAIN, SSIM],
        [
            [
                one.method,
                f"x{row.trial.scale}",
                capped(one.psnr),
                "" if one is row.bicubic else row.gain(one),
                one.ssim,
            ]
            for row in rows
            for one in row.scores
        ],
    )
