"""The report's tables, each written once for both the page and its CSV file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from hyperinr.evaluation.results import ImageResults, Probe, Scores
from hyperinr.report.findings import Findings

NOT_MEASURED = "not measured"
Cell = str | float | None


@dataclass(frozen=True)
class Column:
    title: str
    style: str = ""
    """How a number is formatted on the page; empty for text."""
    bar: bool = False
    """Whether a percentage is also drawn."""

    def show(self, cell: Cell) -> str:
        """None is a figure that was not measured, and an empty string one that does not apply."""
        if cell is None:
            return NOT_MEASURED
        return cell if isinstance(cell, str) else format(cell, self.style)


@dataclass
class Table:
    columns: list[Column]
    rows: list[list[Cell]] = field(default_factory=list)


METHOD, MODEL = Column("Method"), Column("Model")
NUMBERS = Column("Numbers kept", ",")
COSTS = [Column("Parameters", ","), Column("Training (s)", ",.1f")]


def tables(findings: Findings) -> dict[str, Table]:
    """By file name; a table with no rows is left out."""
    made = {
        "reconstruction": _reconstruction(findings),
        "whole-images": _whole_images(findings),
        "refinement": _refinement(findings),
        "between-pixels": _between_pixels(findings),
        "probe": _probe(findings),
        "super-resolution": _super_resolution(findings),
        "training": _training(findings),
    }
    return {name: table for name, table in made.items() if table.rows}


def _reconstruction(findings: Findings) -> Table:
    results = findings.evaluate
    table = Table(
        [METHOD, NUMBERS, *_quality_columns(results), Column("PSNR, float16 latent", ".2f"), *COSTS]
    )
    for size in dict.fromkeys(row.scores.numbers for row in results.models.values()):
        group = [row for row in results.models.values() if row.scores.numbers == size]
        lines = [(row.scores, row.float16_psnr) for row in group]
        for scores, float16 in [*lines, *((baseline, "") for baseline in group[0].baselines)]:
            table.rows.append([*_quality(scores), float16, *_costs(findings, scores.method)])
    return table


def _whole_images(findings: Findings) -> Table:
    rows = findings.evaluate.models.values()
    found = [*(row.whole for row in rows), *(row.whole_thumbnail for row in rows)]
    distinct = {scores.method: scores for scores in found if scores}
    return Table(
        [METHOD, NUMBERS, *_quality_columns(findings.evaluate)[:2], *COSTS],
        [[*_quality(scores)[:4], *_costs(findings, name)] for name, scores in distinct.items()],
    )


def _refinement(findings: Findings) -> Table:
    figures = [Column("PSNR before", ".2f"), Column("PSNR after", ".2f"), Column("Seconds an image", ".3f")]
    return Table(
        [MODEL, Column("Weights kept", ","), *figures, *COSTS],
        [
            [name, row.weights, row.psnr[0], row.psnr[-1], row.seconds[-1], *_costs(findings, name)]
            for name, row in findings.refine.models.items()
        ],
    )


def _between_pixels(findings: Findings) -> Table:
    return Table(
        [MODEL, Column("PSNR before", ".2f"), Column("PSNR after", ".2f"), Column("Bicubic", ".2f")],
        [
            [name, row.between.before, row.between.after, row.between.bicubic]
            for name, row in findings.refine.models.items()
        ],
    )


def _probe(findings: Findings) -> Table:
    results, data = findings.probe, findings.data

    def lines() -> Iterator[tuple[str, str, int, Probe]]:
        for name, row in results.models.items():
            yield name, "weights", row.weight_count, row.weights
            yield name, "latent", row.latent_size, row.latent
        if results.pixels:
            yield "no model", "pixels", data.channels * data.size**2, results.pixels

    figures = [Column("Accuracy", ".1%", bar=True), Column("95% margin", ".1%"), Column("Numbers", ",")]
    table = Table(
        [MODEL, Column("Features"), *figures, Column("After pooling", ","), Column("Penalty", "g"), *COSTS]
    )
    for name, what, numbers, probe in lines():
        margin = _margin(probe.accuracy, results.counts["test"])
        table.rows.append(
            [
                name,
                what,
                probe.accuracy,
                margin,
                numbers,
                probe.features,
                probe.regularisation,
                *_costs(findings, name),
            ]
        )
    return table


def _super_resolution(findings: Findings) -> Table:
    results = findings.superres
    psnr, *others = _quality_columns(results)
    table = Table([METHOD, Column("Scale"), psnr, Column("Gain (dB)", "+.2f"), *others, NUMBERS, *COSTS])
    for row in results.enlargements:
        scale = f"x{row.scale}"
        for scores in [*row.models.values(), row.bicubic]:
            name, numbers, decibels, *rest = _quality(scores)
            gain = "" if scores is row.bicubic else row.gain(scores.method)
            table.rows.append([name, scale, decibels, gain, *rest, numbers, *_costs(findings, scores.method)])
    return table


def _training(findings: Findings) -> Table:
    design = [Column("Layout"), Column("Backbone")]
    figures = [Column("Validation PSNR", ".2f"), Column("Best step", ","), Column("Steps", ",")]
    table = Table([MODEL, *design, *figures, *COSTS, Column("Hardware")])
    for name, record in findings.records.items():
        hardware = f"{record.device}, {record.threads} thread{'s' * (record.threads > 1)}"
        hardware += f" in each of {record.processes} processes" * (record.processes > 1)
        kinds = record.settings.layout, record.settings.backbone.kind
        progress = record.best_psnr, record.best_step, record.steps
        table.rows.append([name, *kinds, *progress, *_costs(findings, name), hardware])
    return table


def _quality_columns(results: ImageResults) -> list[Column]:
    backbone = {"vgg": " (VGG)", "alex": " (AlexNet)", "none": ""}[results.lpips_backbone]
    return [Column("PSNR (dB)", ".2f"), Column("SSIM", ".4f"), Column(f"LPIPS{backbone}", ".4f")]


def _quality(scores: Scores) -> list[Cell]:
    return [scores.method, scores.numbers, scores.psnr, scores.ssim, scores.lpips]


def _costs(findings: Findings, method: str) -> list[Cell]:
    record = findings.records.get(method)
    return [record.parameters, record.seconds] if record else ["", ""]


def _margin(accuracy: float, count: int, z: float = 1.96) -> float:
    """Half the width of Wilson's interval, which does not vanish at 0 or 100%."""
    return z * math.sqrt(count * accuracy * (1 - accuracy) + z**2 / 4) / (count + z**2)
