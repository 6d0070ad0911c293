"""Line charts as SVG."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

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
Looks = Mapping[str, tuple[int, int]]
"""Each curve's colour and dashes, as places in COLOURS and DASHES."""


def looks_of(names: Iterable[str]) -> Looks:
    return {name: (place, place) for place, name in enumerate(names)}


def fitting_charts(
    curves: Mapping[str, tuple[Sequence[int], Sequence[float], Sequence[float]]], looks: Looks, time: str
) -> dict[str, bytes]:
    """By title, from each curve's steps, seconds and PSNR."""
    return {
        title: line_chart(
            {name: (curve[axis], curve[2]) for name, curve in curves.items()},
            looks,
            label,
            "PSNR on the fitted pixels (dB)",
        )
        for axis, (title, label) in enumerate([("Against steps", "steps"), ("Against time", time)])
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
