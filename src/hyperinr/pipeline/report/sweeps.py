"""What a sweep adds to any study's section: curves against the swept numbers, and which gaps are real."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from hyperinr.metrics.intervals import Capped, estimate, p_value
from hyperinr.studies.page.charts import COLOURS, Chart, Curve, looks_of
from hyperinr.studies.page.groups import Figure, Group
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import MODEL, Cell, Column, Table
from hyperinr.studies.results import Figures, Results, difference
from hyperinr.studies.study import Study

LEVEL = 0.05


def add_sweep(study: Study, results: Results, page: Page) -> None:
    figures = results.figures()
    groups = page.groups_of(figures)
    if not any(page.points.get(name) for name in figures):
        return
    if not page.has_model_rows:
        Study.report(study, results.model_copy(update={"notes": []}), page)
    names = dict.fromkeys(name for group in groups for name in figures[group.first])
    compared = [name for name in study.main_figures(names) if name not in study.baselines]
    sweep = _Sweep(study, figures, groups)
    page.template(
        Path(__file__).with_name("templates") / "sweep.html",
        charts={
            f"{_title(name)} against {key}": chart
            for key in dict.fromkeys(key for group in groups for key in group.numbers)
            for name in compared
            for chart in [sweep.chart(name, key, with_baselines=name == compared[0])]
            if any(len(x) > 1 for x, _ in chart.curves.values())
        },
        differences=sweep.differences(compared, f"{page.name}-differences"),
    )


@dataclass(frozen=True)
class _Sweep:
    study: Study
    figures: Figures
    groups: list[Group]

    def reader(self, name: str) -> Figure:
        return lambda model: self.figures.get(model, {}).get(name)

    def place(self, group: Group, key: str) -> Cell:
        """A setting, or the figure that stands for it: two layouts' latents compare by their whole size."""
        axis, _ = self.study.sweep_axes.get(key, (None, key))
        return group.mean(self.reader(axis)) if axis else group.setting(key)

    def chart(self, name: str, key: str, *, with_baselines: bool) -> Chart:
        """A line for each setting of the other keys, and each distinct curve of a baseline."""
        _, x_label = self.study.sweep_axes.get(key, (None, key))
        lines: dict[str, list[tuple[float, Group]]] = {}
        for group in self.groups:
            x = self.place(group, key)
            if isinstance(x, int | float) and (key in group.numbers or not group.numbers):
                lines.setdefault(group.label_without(key), []).append((float(x), group))

        def curve(figure: str, members: Sequence[tuple[float, Group]]) -> list[tuple[float, float]]:
            means = ((place, group.mean(self.reader(figure))) for place, group in members)
            return sorted(
                (place, mean) for place, mean in means if mean is not None and not isinstance(mean, Capped)
            )

        points = {label: found for label, members in lines.items() if (found := curve(name, members))}
        looks = dict(looks_of(points))
        for place, (figure, title) in enumerate(self.study.baselines.items() if with_baselines else ()):
            own = {label: curve(figure, members) for label, members in lines.items()}
            shared = sorted({point for found in own.values() for point in found})
            agree = len(dict(shared)) == len(shared)  # they do unless another swept key moves the baseline
            distinct = {tuple(found): f"{title}, for {label}" for label, found in reversed(own.items())}
            for dashes, (line, label) in enumerate([(tuple(shared), title)] if agree else distinct.items()):
                if line:
                    points[label], looks[label] = list(line), (len(COLOURS) - 1, 3 - place - dashes)
        curves: dict[str, Curve] = {
            label: ([x for x, _ in found], [y for _, y in found]) for label, found in points.items()
        }
        return Chart(curves, looks, x_label, _title(name).replace("PSNR", "PSNR (dB)"), is_sweep=True)

    def differences(self, names: Sequence[str], title: str) -> Table:
        from scipy.stats import false_discovery_control

        pairs = sorted(self.pairs(), key=lambda pair: (pair[0].entry != pair[1].entry, _changed(*pair)))
        found = [
            (name, one, other, gaps)
            for name in names
            for other, one in pairs
            if (gaps := self.gaps(name, one, other)) is not None
        ]
        chances = {place: p_value(gaps) for place, (*_, gaps) in enumerate(found) if len(gaps) > 1}
        adjusted = dict(zip(chances, false_discovery_control([*chances.values()]), strict=True))
        columns = [
            MODEL,
            Column("Against"),
            Column("Figure"),
            Column("Difference", "+.3f"),
            Column("The gap is"),
        ]
        columns += [Column("Shared seeds", ","), Column("Budgets")]
        table = Table(title, [*columns, Column("Settings that differ", is_aside=True)])
        for place, (name, one, other, gaps) in enumerate(found):
            verdict = "untested"
            if place in chances:
                verdict = "within noise" if chances[place] >= LEVEL else "doubtful"
                verdict = "real" if adjusted[place] < LEVEL else verdict
            gap = estimate(gaps) if gaps else difference(*(of.mean(self.reader(name)) for of in (one, other)))
            budgets = "equal" if one.budget == other.budget else "differ"
            row: list[Cell] = [
                one.first,
                _contrast(other, one),
                _title(name),
                gap,
                verdict,
                len(gaps),
                budgets,
                ", ".join(_changed(one, other)),
            ]
            table.rows.append(row)
        return table

    def pairs(self) -> Iterator[tuple[Group, Group]]:
        """Those that differ in one thing: their entry, a swept choice, or a swept number by one place."""
        for one, other in combinations(self.groups, 2):
            if one.entry != other.entry:
                if self.is_match(one, other) and self.is_match(other, one):
                    yield one, other
                continue
            key, *more = (key for key, value in one.values.items() if other.values[key] != value)
            if not more and key in one.numbers and key in other.numbers:
                low, high = sorted((one, other), key=lambda group: group.values[key])
                tried = (float(of.values[key]) for of in self.sweep_of(one) if key in of.numbers)
                if not any(float(low.values[key]) < value < float(high.values[key]) for value in tried):
                    yield low, high
            elif not more:
                yield one, other

    def sweep_of(self, group: Group) -> Iterator[Group]:
        return (one for one in self.groups if one.entry == group.entry)

    def is_match(self, group: Group, other: Group) -> bool:
        """Whether it has another entry's value of each setting that it sweeps, wherever its sweep can."""
        return not any(
            key in other.values or wanted in (self.place(one, key) for one in self.sweep_of(group))
            for key in group.values
            if self.place(group, key) != (wanted := self.place(other, key))
        )

    def gaps(self, name: str, one: Group, other: Group) -> list[float] | None:
        """For each seed that both have. None if a figure is missing or at the cap."""
        read = self.reader(name)
        if difference(one.mean(read), other.mean(read)) is None:
            return None
        ours, theirs = (
            {record.settings.train.seed: read(model) or 0 for model, record in group.records.items()}
            for group in (one, other)
        )
        return [value - theirs[seed] for seed, value in ours.items() if seed in theirs]


def _changed(one: Group, other: Group) -> list[str]:
    return [key for key in one.settings | other.settings if one.settings.get(key) != other.settings.get(key)]


def _contrast(group: Group, other: Group) -> str:
    """What sets `group` apart."""
    label = group.label_without(
        *(key for key, value in other.values.items() if group.values.get(key) == value)
    )
    return label.removeprefix(f"{other.entry}, ")


def _title(figure: str) -> str:
    return figure.replace("_", " ").replace("psnr", "PSNR")
