"""Line charts as SVG."""

import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hyperinr.evaluation.refinement_results import Progress
from hyperinr.pipeline.report.findings import Findings

# Okabe and Ito's colours, which colour-blind readers tell apart; dashes and markers repeat the distinction.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222"
DASHES = "-", "--", "-.", ":"
MARKERS = "osD^v"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "text.usetex": False,
    "svg.hashsalt": "hyperinr",  # the same chart gives the same bytes
    "font.size": 10,
    "axes.edgecolor": "#8a93a0",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e9ee",
}

FITTED = "PSNR on the fitted pixels (dB)"
STARTS = {"generated": "generated", "base": "base", "scratch": "scratch"}
METHODS = {"preconditioned": "preconditioned", "adam": "Adam"}

Curve = tuple[Sequence[float], Sequence[float]]
Looks = Mapping[str, tuple[int, int]]
"""Each curve's colour and dashes, as places in COLOURS and DASHES."""


def looks_of(names: Iterable[str]) -> Looks:
    return {name: (place, place) for place, name in enumerate(names)}


def model_looks(findings: Findings) -> tuple[dict[str, str], Looks]:
    """Each model's label, which names its backbone, and a look that it keeps in every chart."""
    kinds = {name: record.settings.backbone.kind for name, record in findings.records.items()}
    labels = {name: name if kind in name else f"{name} ({kind})" for name, kind in kinds.items()}
    return labels, looks_of(labels.values())


def refinement_charts(findings: Findings) -> dict[str, bytes]:
    """The default method, by model."""
    labels, looks = model_looks(findings)
    return _refinement_pair({labels[name]: row for name, row in findings.refine.models.items()}, looks)


def method_charts(findings: Findings) -> dict[str, dict[str, bytes]]:
    """For each model, every method from every start."""
    charts = {}
    for name, row in findings.refine.models.items():
        curves = {f"{METHODS[curve.method]}, {STARTS[curve.start]}": curve for curve in row.curves}
        looks = {
            label: (list(STARTS).index(curve.start), list(METHODS).index(curve.method))
            for label, curve in curves.items()
        }
        in_order = sorted(curves, key=lambda label: looks[label][::-1])  # the legend has a column a method
        charts[name] = _refinement_pair({label: curves[label] for label in in_order}, looks)
    return charts


def fitting_charts(findings: Findings) -> dict[str, bytes]:
    curves, looks = {name: row.curve for name, row in findings.fits.items()}, looks_of(findings.fits)
    by_step = {name: (curve.steps, curve.psnr) for name, curve in curves.items()}
    by_time = {name: (curve.seconds, curve.psnr) for name, curve in curves.items()}
    return _pair(by_step, by_time, looks, "seconds")


def _refinement_pair(curves: Mapping[str, Progress], looks: Looks) -> dict[str, bytes]:
    by_step = {name: (range(len(curve.psnr)), curve.psnr) for name, curve in curves.items()}
    by_time = {name: (curve.seconds, curve.psnr) for name, curve in curves.items()}
    return _pair(by_step, by_time, looks, "seconds an image") if curves else {}


def _pair(
    by_step: Mapping[str, Curve], by_time: Mapping[str, Curve], looks: Looks, time: str
) -> dict[str, bytes]:
    return {
        "Against steps": line_chart(by_step, looks, "steps", FITTED),
        "Against time": line_chart(by_time, looks, time, FITTED),
    }


def training_charts(findings: Findings) -> dict[str, bytes]:
    """By title. Tasks and layouts lie decibels apart, and on one axis would flatten each other's curves."""
    labels, looks = model_looks(findings)
    groups: dict[str, dict[str, Curve]] = defaultdict(dict)
    for name, record in findings.records.items():
        title = f"{record.settings.task.replace('_', '-').capitalize()}, {record.settings.layout} layout"
        if points := record.history:
            groups[title][labels[name]] = [p.seconds for p in points], [p.validation_psnr for p in points]
    return {
        title: line_chart(curves, looks, "seconds of training", "validation PSNR (dB)")
        for title, curves in groups.items()
    }


def line_chart(curves: Mapping[str, Curve], looks: Looks, x_label: str, y_label: str) -> bytes:
    columns = 2 if max(map(len, curves)) <= 25 else 1
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(4.8, 3 + 0.22 * len(curves) / columns), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
        for name, (x, y) in curves.items():
            colour, dashes = looks[name]
            axes.plot(
                x,
                y,
                color=COLOURS[colour % len(COLOURS)],
                linestyle=DASHES[dashes % len(DASHES)],
                marker=MARKERS[colour % len(MARKERS)],
                markevery=[len(x) - 1],
                markersize=5,
                linewidth=1.8,
            )
        axes.set_xlim(left=0)
        whole_numbers = all(isinstance(value, int) for x, _ in curves.values() for value in x)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole_numbers))
        labels = [name if len(name) <= 44 else f"{name[:21]}…{name[-22:]}" for name in curves]
        figure.legend(
            axes.lines,
            labels,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            handlelength=3,
            fontsize=9,
            columnspacing=1,
        )
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return svg.getvalue()
