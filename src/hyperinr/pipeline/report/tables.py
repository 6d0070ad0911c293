"""The report's tables, each written once for both the page and its CSV file."""

from dataclasses import dataclass, field

from hyperinr.evaluation.probe_results import Probe
from hyperinr.evaluation.results import BICUBIC, CLEAN, REAL_FILES, ImageResults, Scores
from hyperinr.pipeline.report.charts import METHODS, STARTS
from hyperinr.pipeline.report.findings import Findings

NOT_MEASURED = "not measured"
Cell = str | float | None


@dataclass(frozen=True)
class Column:
    title: str
    style: str = ""
    """How a number is formatted on the page; empty for text."""
    bar: bool = False
    """Whether a percentage is also drawn, with the interval in the next two columns."""

    def show(self, cell: Cell) -> str:
        """None is a figure that was not measured, and an empty string one that does not apply."""
        if cell is None:
            return NOT_MEASURED
        return cell if isinstance(cell, str) else format(cell, self.style)


@dataclass
class Table:
    columns: list[Column]
    rows: list[list[Cell]] = field(default_factory=list)
    has_baselines: bool = True
    """Whether a row that is not a model's is a baseline's."""


METHOD, MODEL = Column("Method"), Column("Model")
NUMBERS, GAIN = Column("Numbers kept", ","), Column("Gain (dB)", "+.2f")
COSTS = [Column("Parameters", ","), Column("Training (s)", ",.1f")]
ACCURACY = [Column("Accuracy", ".1%", bar=True), Column("95% from", ".1%"), Column("95% to", ".1%")]


def tables(findings: Findings) -> dict[str, Table]:
    """By file name; a table with no rows is left out."""
    made = {
        "reconstruction": _reconstruction(findings),
        "whole-images": _whole_images(findings),
        "refinement": _refinement(findings),
        "refinement-methods": _refinement_methods(findings),
        "between-pixels": _between_pixels(findings),
        "probe": _probe(findings),
        "probe-attributes": _probe_attributes(findings),
        "probe-layers": _probe_layers(findings),
        "probe-confusion": _probe_confusion(findings),
        "super-resolution": _super_resolution(findings, whole=False),
        "super-resolution-whole": _super_resolution(findings, whole=True),
        "real-files": _real_files(findings),
        "single-image": _single_image(findings),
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


def _refinement_methods(findings: Findings) -> Table:
    compared = [(method, start) for start in STARTS for method in METHODS]
    columns = [Column(f"{METHODS[method]}, {STARTS[start]}", ".2f") for method, start in compared]
    summary = [Column("Over Adam (dB)", "+.2f"), Column("Times sooner than Adam", ".1f")]
    table = Table([MODEL, Column("Backbone"), *summary, *columns])
    for name, row in findings.refine.models.items():
        last: dict[tuple[str, str], float] = {
            (curve.method, curve.start): curve.psnr[-1] for curve in row.curves
        }
        kind = findings.records[name].settings.backbone.kind
        table.rows.append(
            [name, kind, row.gain_over_adam, row.speed_over_adam or "", *map(last.get, compared)]
        )
    return table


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
    lines: list[tuple[str, str, int, Probe]] = []
    for name, row in results.models.items():
        lines += [
            (name, "weights", row.weight_count, row.weights),
            (name, "latent", row.latent_size, row.latent),
            (name, "untrained", row.weight_count, row.untrained),
        ]
    for what, control in [("random", "random"), ("PCA", "pca")]:
        shared = {
            probe.features: probe for row in results.models.values() if (probe := getattr(row, control))
        }
        lines += [("no model", f"{what}, {width:,}", width, probe) for width, probe in shared.items()]
    if results.pixels:
        lines.append(("no model", "pixels", data.channels * data.size**2, results.pixels))
    sizes = [Column("Numbers", ","), Column("After pooling", ",")]
    return Table(
        [MODEL, Column("Features"), *ACCURACY, *sizes, Column("Penalty", "g"), *COSTS],
        [
            [
                name,
                what,
                *_accuracy(probe),
                numbers,
                probe.features,
                probe.regularisation,
                *_costs(findings, "" if what == "untrained" else name),
            ]
            for name, what, numbers, probe in lines
        ],
    )


def _probe_attributes(findings: Findings) -> Table:
    results, names = findings.probe, findings.data.attributes
    if not (names and results.pixels):
        return Table([])
    probes = {name: row.weights for name, row in results.models.items()} | {"From pixels": results.pixels}
    figures = {title: [probe.accuracy, *probe.attributes] for title, probe in probes.items()}
    figures["Commonest answer"] = [results.majority, *results.majorities]
    return Table(
        [Column("Attribute"), *(Column(title, ".1%") for title in figures)],
        [list(cells) for cells in zip(["mean of all", *names], *figures.values(), strict=True)],
        has_baselines=False,
    )


def _probe_layers(findings: Findings) -> Table:
    decibels = [Column("PSNR intact", ".2f"), Column("PSNR with its mean", ".2f")]
    counts = [Column("Weights", ","), Column("Probed", ",")]
    table = Table([MODEL, Column("Layer"), Column("Loss (dB)", "z.2f"), *ACCURACY, *decibels, *counts])
    for name, row in findings.probe.models.items():
        for layer in row.layers:
            loss, scores = row.intact_psnr - layer.ablated_psnr, (row.intact_psnr, layer.ablated_psnr)
            sizes = layer.weight_count, layer.probe.features if layer.probe else 0
            table.rows.append([name, layer.number, loss, *_accuracy(layer.probe), *scores, *sizes])
    return table


def _probe_confusion(findings: Findings) -> Table:
    classes = findings.data.classes
    return Table(
        [MODEL, Column("True class"), Column("Named as"), Column("Images", ",")],
        [
            [name, classes[true], classes[named], count]
            for name, row in findings.probe.models.items()
            for true, named, count in row.confusion
        ],
    )


def _super_resolution(findings: Findings, *, whole: bool) -> Table:
    results = findings.superres
    psnr, *others = _quality_columns(results)
    table = Table([METHOD, Column("Scale"), psnr, GAIN, *others, NUMBERS, *COSTS][: 5 if whole else None])
    for row in results.enlargements:
        if row.trial.input == CLEAN and whole == (row.trial.side is None):
            for scores in [*row.models.values(), row.bicubic, row.lanczos]:
                name, numbers, decibels, *rest = _quality(scores)
                gain = "" if scores is row.bicubic else row.gain(scores)
                cells = [name, f"x{row.trial.scale}", decibels, gain, *rest, numbers]
                table.rows.append([*cells, *_costs(findings, scores.method)][: len(table.columns)])
    return table


def _real_files(findings: Findings) -> Table:
    psnr, ssim, _ = _quality_columns(findings.superres)
    baselines = [
        Column("Bicubic (dB)", ".2f"),
        Column("Lanczos (dB)", ".2f"),
        Column("Bicubic's SSIM", ".4f"),
    ]
    table = Table([MODEL, Column("Input"), GAIN, psnr, *baselines[:2], ssim, baselines[2], Column("Images")])
    for model in findings.records:
        for row in findings.superres.enlargements:
            if row.trial.input != CLEAN and (scores := row.models.get(model)):
                decibels = row.gain(scores), scores.psnr, row.bicubic.psnr, row.lanczos.psnr
                images = f"{scores.images:,} " + (f"of {row.trial.side} px" if row.trial.side else "whole")
                table.rows.append(
                    [model, REAL_FILES[row.trial.input], *decibels, scores.ssim, row.bicubic.ssim, images]
                )
    return table


def _single_image(findings: Findings) -> Table:
    fitted = [Column("Last PSNR", ".2f"), Column("Best PSNR", ".2f"), Column("Best step", ",")]
    unseen = [Column("Held-out PSNR", ".2f"), Column("PSNR at x2", ".2f")]
    errors = [Column("MSE", ".2e"), Column("Sobel MSE", ".2e")]
    table = Table([METHOD, *fitted, *unseen, *errors, *COSTS])
    if (study := findings.fit) is None:
        return table
    for name, row in study.methods.items():
        decibels = row.last.psnr, row.best.psnr, row.best.step, row.unseen.held_out, row.unseen.enlarged
        table.rows.append(
            [name, *decibels, row.last.mse, row.last.sobel_mse, row.parameters, row.curve.seconds[-1]]
        )
    table.rows.append([BICUBIC, "", "", "", study.bicubic.held_out, study.bicubic.enlarged, "", "", "", ""])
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


def _accuracy(probe: Probe | None) -> list[Cell]:
    return [probe.accuracy, *probe.interval] if probe else [None] * 3
