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
            if (chart := sweep.chart(name, key, with_baselines=name == compared[0])).curves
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

    def chart(self, name: str, key: str, *, with_baselines: bool) -> Chart:
        """A line for each setting of the other keys, and each distinct curve of a baseline."""
        axis, x_label = self.study.sweep_axes.get(key, (None, key))
        lines: dict[str, list[tuple[float, Group]]] = {}
        for group in self.groups:
            if key in group.numbers:
                place = group.mean(self.reader(axis)) if axis else group.values[key]
                lines.setdefault(group.label_without(key), []).append((float(place or 0), group))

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

        found = [
            (name, one, other, gaps)
            for name in names
            for other, one in self.pairs()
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
        table = Table(title, [*columns, Column("Shared seeds", ","), Column("Budgets")])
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
            ]
            table.rows.append(row)
        return table

    def pairs(self) -> Iterator[tuple[Group, Group]]:
        """Those that differ in one thing: their entry, a swept choice, or a swept number by one place."""
        for one, other in combinations(self.groups, 2):
            changed = [key for key, value in one.values.items() if other.values.get(key, value) != value]
            if len(changed) + (one.entry != other.entry) != 1:
                continue
            if changed and (key := changed[0]) in one.numbers and key in other.numbers:
                tried = {
                    float(of.values[key]) for of in self.groups if of.entry == one.entry and key in of.numbers
                }
                low, high = sorted(float(of.values[key]) for of in (one, other))
                if any(low < value < high for value in tried):
                    continue
            yield one, other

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


def _contrast(group: Group, other: Group) -> str:
    """What sets `group` apart."""
    label = group.label_without(
        *(key for key, value in other.values.items() if group.values.get(key) == value)
    )
    return label.removeprefix(f"{other.entry}, ")


def _title(figure: str) -> str:
    return figure.replace("_", " ").replace("psnr", "PSNR")
