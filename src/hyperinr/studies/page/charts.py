"""Line charts, as SVG and PDF."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from hyperinr.metrics.intervals import estimate

# Okabe and Ito's colours, which colour-blind readers tell apart; dashes and markers repeat the distinction.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222"
DASHES = "-", "--", "-.", ":"
MARKERS = "osD^v"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "text.usetex": False,
    "svg.hashsalt": "hyperinr",  # the same chart gives the same bytes
    "pdf.fonttype": 42,  # TrueType, since many publishers refuse the default, Type 3
    "font.size": 10,
    "axes.edgecolor": "#8a93a0",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ee",
}

Curve = tuple[Sequence[float], Sequence[float]]
"""x and y. Where y is an Estimate, its interval is drawn too."""
Looks = Mapping[str, tuple[int, int]]
"""Each curve's colour and dashes, as places in COLOURS and DASHES."""


@dataclass(frozen=True)
class Chart:
    curves: Mapping[str, Curve]
    looks: Looks
    x_label: str
    y_label: str
    is_sweep: bool = False
    """Then each x is a setting that was tried, and gets a marker and a tick."""

    def save(self, svg: Path, pdf: Path) -> None:
        columns = 2 if max(map(len, self.curves)) <= 25 else 1
        with mpl.rc_context(STYLE):
            figure = Figure(figsize=(4.8, 3 + 0.22 * len(self.curves) / columns), layout="constrained")
            axes = figure.add_subplot(xlabel=self.x_label, ylabel=self.y_label)
            lines = [self._draw(axes, name) for name in self.curves]
            self._mark_x(axes)
            labels = [name if len(name) <= 52 else f"{name[:21]}…{name[-30:]}" for name in self.curves]
            figure.legend(
                lines,
                labels,
                loc="outside lower center",
                ncols=columns,
                frameon=False,
                handlelength=3,
                fontsize=9,
                columnspacing=1,
            )
            figure.savefig(svg, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
            figure.set_layout_engine("none")  # once is enough, and it takes half the time
            figure.savefig(pdf, metadata={"CreationDate": None})

    def _draw(self, axes: Axes, name: str) -> Line2D:
        (x, y), (place, dashes) = self.curves[name], self.looks[name]
        colour, heights = COLOURS[place % len(COLOURS)], np.array(y, float)
        if (margins := np.array([getattr(value, "margin", 0) for value in y])).any():
            if self.is_sweep:
                axes.errorbar(x, heights, margins, fmt="none", color=colour, capsize=3, linewidth=1)
            else:
                axes.fill_between(x, heights - margins, heights + margins, color=colour, alpha=0.15, lw=0)
        return axes.plot(
            x,
            heights,
            color=colour,
            linestyle=DASHES[dashes % len(DASHES)],
            marker=MARKERS[place % len(MARKERS)],
            markevery=1 if self.is_sweep else [len(x) - 1],
            markersize=5,
            linewidth=1.8,
        )[0]

    def _mark_x(self, axes: Axes) -> None:
        places = sorted({value for x, _ in self.curves.values() for value in x})
        if self.is_sweep:
            if 0 < 4 * places[0] <= places[-1]:
                axes.set_xscale("log")
                axes.xaxis.set_minor_locator(NullLocator())
            ticks = places[:: 1 + len(places) // 9]
            axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
        else:
            axes.set_xlim(left=min(0, axes.dataLim.x0))
            whole_numbers = all(isinstance(place, int) for place in places)
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole_numbers))


def looks_of(names: Iterable[str]) -> Looks:
    return {name: (place, place) for place, name in enumerate(names)}


def mean_curve(curves: Sequence[Curve]) -> Curve:
    """With intervals, at the places of the curve that ends first."""
    if len(curves) == 1:
        return curves[0]
    places = min((x for x, _ in curves), key=lambda x: x[-1])
    heights = [y if list(x) == list(places) else np.interp(places, x, y).tolist() for x, y in curves]
    return places, [estimate(values) for values in zip(*heights, strict=True)]


def fitting_charts(
    curves: Mapping[str, tuple[Sequence[int], Sequence[float], Sequence[float]]], looks: Looks, time: str
) -> dict[str, Chart]:
    """By title, from each curve's steps, seconds and PSNR."""
    return {
        title: Chart(
            {name: (curve[axis], curve[2]) for name, curve in curves.items()},
            looks,
            label,
            "PSNR on the fitted pixels (dB)",
        )
        for axis, (title, label) in enumerate([("Against steps", "steps"), ("Against time", time)])
    }
