"""Gather the other steps' results into one page, with tables, curves and pictures beside it."""

from importlib import resources
from pathlib import Path

from hyperinr import __version__
from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.refinement_results import RefineResults
from hyperinr.evaluation.results import (
    EvaluateResults,
    ProbeResults,
    SuperresResults,
    read_samples,
    write_json,
)
from hyperinr.evaluation.tables import write_csv
from hyperinr.images.writing import write_picture
from hyperinr.report.charts import refinement_charts, training_charts
from hyperinr.report.findings import Findings
from hyperinr.report.galleries import Gallery, error_scale, make_gallery
from hyperinr.report.headlines import headlines
from hyperinr.report.page import render_page
from hyperinr.report.tables import tables
from hyperinr.settings import Settings
from hyperinr.tracking.publishing import try_publish
from hyperinr.tracking.runs import git_commit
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
) -> None:
    findings = Findings(
        PreparedData.open(data).manifest,
        {name: TrainingRecord.read(models / name) for name in settings.models},
        EvaluateResults.read(evaluate),
        RefineResults.read(refine),
        ProbeResults.read(probe),
        SuperresResults.read(superres),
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
        refinement_charts=refinement_charts(findings),
        training_charts=training_charts(findings),
        galleries=_galleries(findings, evaluate, superres, output / "pictures"),
        error_scale=error_scale(),
        project=settings.project,
        commit=git_commit(),
        version=__version__,
    )
    (output / "index.html").write_text(page, encoding="utf-8", errors="replace")
    write_json(output / "metrics.json", findings.metrics())
    _write_curves(findings, output / "plots")
    try_publish(settings, models, output)


def _galleries(findings: Findings, evaluate: Path, superres: Path, pictures: Path) -> dict[str, Gallery]:
    """The page's galleries. Each model's part of them is also written to `pictures`."""
    galleries: dict[str, Gallery] = {}

    def add(label: str, folder: Path, baselines_by_model: dict[str, list[str]]) -> None:
        baselines = [method for methods in baselines_by_model.values() for method in methods]
        galleries[label] = make_gallery(read_samples(folder, label), [*baselines_by_model, *baselines])
        for name, methods in baselines_by_model.items():
            write_picture(galleries[label].sheet([name, *methods]), pictures / name / f"{label}.png")

    if rows := findings.evaluate.models:
        add(
            "reconstruction",
            evaluate,
            {name: [b.method for b in row.baselines] for name, row in rows.items()},
        )
    for row in findings.superres.enlargements:
        add(row.label, superres, {name: [row.bicubic.method] for name in row.models})
    return galleries


def _write_curves(findings: Findings, folder: Path) -> None:
    training = [
        [name, point.step, point.seconds, point.loss, point.validation_psnr]
        for name, record in findings.records.items()
        for point in record.history
    ]
    refinement = [
        [name, step, seconds, psnr]
        for name, row in findings.refine.models.items()
        for step, (seconds, psnr) in enumerate(zip(row.seconds, row.psnr, strict=True))
    ]
    write_csv(
        folder / "training.csv", ["model", "step", "seconds", "loss", "validation_psnr"], training, plain=True
    )
    write_csv(folder / "refinement.csv", ["model", "step", "seconds", "psnr"], refinement, plain=True)
    # DVC's own plot templates would join all models into one line.
    (folder / "by-model.json").write_bytes(
        resources.files("hyperinr.report").joinpath("templates/by-model.json").read_bytes()
    )
