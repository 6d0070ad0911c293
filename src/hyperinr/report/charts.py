"""Line charts as SVG."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hyperinr.report.findings import Findings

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

Curve = tuple[Sequence[float], Sequence[float]]


def refinement_charts(findings: Findings) -> dict[str, bytes]:
    """By title."""
    rows, order, label = findings.refine.models, list(findings.records), "PSNR on the fitted pixels (dB)"
    if not rows:
        return {}
    by_step = {name: (range(len(row.psnr)), row.psnr) for name, row in rows.items()}
    by_time = {name: (row.seconds, row.psnr) for name, row in rows.items()}
    return {
        "Against steps": line_chart(by_step, order, "steps", label),
        "Against time": line_chart(by_time, order, "seconds an image", label),
    }


def training_charts(findings: Findings) -> dict[str, bytes]:
    """By title. Tasks and layouts lie decibels apart, and on one axis would flatten each other's curves."""
    groups: dict[str, dict[str, Curve]] = defaultdict(dict)
    for name, record in findings.records.items():
        title = f"{record.settings.task.replace('_', '-').capitalize()}, {record.settings.layout} layout"
        if points := record.history:
            groups[title][name] = [p.seconds for p in points], [p.validation_psnr for p in points]
    return {
        title: line_chart(curves, list(findings.records), "seconds of training", "validation PSNR (dB)")
        for title, curves in groups.items()
    }


def line_chart(curves: Mapping[str, Curve], order: Sequence[str], x_label: str, y_label: str) -> bytes:
    """A curve's place in `order` gives its look, so that a model looks the same in every chart."""
    columns = 2 if max(map(len, curves)) <= 20 else 1
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(4.8, 3 + 0.22 * len(curves) / columns), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
        for name, (x, y) in curves.items():
            place = order.index(name)
            axes.plot(
                x,
                y,
                color=COLOURS[place % len(COLOURS)],
                linestyle=DASHES[place % len(DASHES)],
                marker=MARKERS[place % len(MARKERS)],
                markevery=[len(x) - 1],
                markersize=5,
                linewidth=1.8,
            )
        axes.set_xlim(left=0)
        whole_numbers = all(isinstance(value, int) for x, _ in curves.values() for value in x)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole_numbers))
        labels = [name if len(name) <= 44 else f"{name[:21]}…{name[-22:]}" for name in curves]
        figure.legend(
            axes.lines, labels, loc="outside lower center", ncols=columns, frameon=False, handlelength=3
        )
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return svg.getvalue()
