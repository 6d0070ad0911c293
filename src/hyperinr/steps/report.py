"""Gather the other steps' results into one page, with tables, curves and pictures beside it."""

from importlib import resources
from pathlib import Path
from typing import Any

from hyperinr import __version__
from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.fitting_results import EDGES, PICTURES, FitResults
from hyperinr.evaluation.probe_results import ProbeResults
from hyperinr.evaluation.refinement_results import Progress, RefineResults
from hyperinr.evaluation.results import (
    BICUBIC,
    CLEAN,
    LANCZOS,
    STUDY,
    TRUE_IMAGE,
    EvaluateResults,
    SuperresResults,
    read_samples,
    write_json,
)
from hyperinr.evaluation.tables import write_csv
from hyperinr.io.images.writing import write_picture
from hyperinr.pipeline.report import charts, galleries
from hyperinr.pipeline.report.findings import Findings
from hyperinr.pipeline.report.headlines import headlines
from hyperinr.pipeline.report.page import render_page
from hyperinr.pipeline.report.tables import tables
from hyperinr.pipeline.tracking.publishing import known_runs, try_publish
from hyperinr.pipeline.tracking.workspace import git_commit
from hyperinr.settings import Settings
from hyperinr.training.record import TrainingRecord


def run(
    settings: Settings,
    output: Path,
    *,
    data: Path,
    models: Path,
    evaluate: Path,
    refine: Path,
    probe: Path,
    superres: Path,
    fit: Path | None = None,
) -> None:
    findings = Findings(
        PreparedData.open(data).manifest,
        {name: TrainingRecord.read(models / name) for name in settings.models},
        EvaluateResults.read(evaluate),
        RefineResults.read(refine),
        ProbeResults.read(probe),
        SuperresResults.read(superres),
        FitResults.read(fit) if fit else None,
    )
    made, files = tables(findings), {}
    for name, table in made.items():
        path = output / "tables" / f"{name}.csv"
        write_csv(path, [column.title for column in table.columns], table.rows)
        files[name] = path.read_bytes()
    page = render_page(
        title=settings.report.title or settings.project,
        findings=findings,
        headlines=headlines(findings),
        tables=made,
        csv_files=files,
        training_charts=charts.training_charts(findings),
        refinement_charts=charts.refinement_charts(findings),
        method_charts=charts.method_charts(findings),
        fitting_charts=charts.fitting_charts(findings) if findings.fit else None,
        **_pictures(findings, evaluate, superres, fit, output / "pictures"),
        project=settings.project,
        runs=known_runs(settings, findings.records),
        commit=git_commit(),
        version=__version__,
    )
    (output / "index.html").write_text(page, encoding="utf-8", errors="replace")
    write_json(output / "metrics.json", findings.metrics())
    _write_curves(findings, output / "plots")
    try_publish(settings, models, output)


def _pictures(
    findings: Findings, evaluate: Path, superres: Path, fit: Path | None, folder: Path
) -> dict[str, Any]:
    """The page's pictures. Each model's part of them is also written to `folder`."""

    def write(owner: str, label: str, plate: galleries.Plate) -> None:
        write_picture(galleries.sheet(plate), folder / owner / f"{label}.png")

    gallery, enlarged, fits = None, {}, None
    baselines = {name: [b.method for b in row.baselines] for name, row in findings.evaluate.models.items()}
    if baselines:
        methods = [*baselines, *(method for methods in baselines.values() for method in methods)]
        gallery = galleries.make_gallery(read_samples(evaluate, "reconstruction"), methods)
        for name, methods in baselines.items():
            write(name, "reconstruction", gallery.plate([name, *methods]))
    for row in findings.superres.enlargements:
        if row.trial.input == CLEAN:
            label = row.trial.label
            enlarged[label] = galleries.make_enlarged(read_samples(superres, label), list(row.models))
            for name in row.models:
                methods = [TRUE_IMAGE, BICUBIC, LANCZOS, name, galleries.residual_of(name)]
                write(name, label, {method: enlarged[label].crops[method] for method in methods})
    if fit and findings.fit:
        samples = read_samples(fit, PICTURES), read_samples(fit, EDGES)
        fits = galleries.make_fits(*samples, findings.fit.crops, list(findings.fit.methods))
        write(STUDY, "fits", fits)
    return {"gallery": gallery, "enlarged": enlarged, "fits": fits}


def _write_curves(findings: Findings, folder: Path) -> None:
    def write(name: str, header: str, rows: list[list[Any]]) -> None:
        write_csv(folder / f"{name}.csv", header.split(), rows, plain=True)

    refined = findings.refine.models.items()
    training = [
        [name, point.step, point.seconds, point.loss, point.validation_psnr]
        for name, record in findings.records.items()
        for point in record.history
    ]
    refinement = [[name, *point] for name, row in refined for point in _points(row)]
    methods = [
        [name, curve.method, curve.start, *point]
        for name, row in refined
        for curve in row.curves
        for point in _points(curve)
    ]
    fitting = [
        [name, *point]
        for name, row in findings.fits.items()
        for point in zip(row.curve.steps, row.curve.seconds, row.curve.psnr, strict=True)
    ]
    write("training", "model step seconds loss validation_psnr", training)
    write("refinement", "model step seconds psnr", refinement)
    write("refinement-methods", "model method start step seconds psnr", methods)
    write("single-image", "method step seconds psnr", fitting)
    # DVC's own plot templates would join all models into one line.
    (folder / "by-model.json").write_bytes(
        resources.files("hyperinr.pipeline.report").joinpath("templates/by-model.json").read_bytes()
    )


def _points(curve: Progress) -> list[tuple[int, float, float]]:
    return [(step, *point) for step, point in enumerate(zip(curve.seconds, curve.psnr, strict=True))]
