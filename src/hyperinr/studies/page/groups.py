"""A sweep's models, gathered so that those that differ only in their seed count as one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from hyperinr.metrics.intervals import estimate
from hyperinr.settings.sweep import SEED, SweepPoint
from hyperinr.training.record import TrainingRecord

Figure = Callable[[str], float | None]
"""Gives a model's figure, from its name."""


@dataclass(eq=False)
class Group:
    """The seeds of one setting. A model that is not swept is a group of one."""

    entry: str
    """Its name in params.yaml."""
    values: dict[str, str | float]
    """The swept settings, less the seed."""
    records: dict[str, TrainingRecord] = field(default_factory=dict)

    @property
    def first(self) -> str:
        """The model whose pictures stand for the group. The best seed's would flatter it."""
        return next(iter(self.records))

    @property
    def record(self) -> TrainingRecord:
        return self.records[self.first]

    @cached_property
    def settings(self) -> dict[str, str | float]:
        """All but the seed."""
        return {key: value for key, value in settings_of(self.record).items() if key != SEED}

    @property
    def numbers(self) -> list[str]:
        """The swept settings that can be a chart's axis."""
        return [key for key, value in self.values.items() if not isinstance(value, str)]

    @property
    def label(self) -> str:
        return self.label_without()

    @property
    def title(self) -> str:
        """For a figure of the whole group."""
        return self.label + f", mean of {len(self.records)} seeds" * (len(self.records) > 1)

    @property
    def family(self) -> str:
        """Shared by the groups that differ only in swept numbers."""
        return self.label_without(*self.numbers)

    @property
    def validation_psnr(self) -> float:
        return fmean(record.best_psnr for record in self.records.values())

    @property
    def budget(self) -> str:
        """In words. Minutes buy more on other hardware, so that is part of such a budget."""
        train, origin = self.record.settings.train, self.record.origin
        head_start = f" on top of {origin.source}" if origin else ""
        if train.steps:
            return f"{train.steps:,} steps of {train.batch_size:,} images{head_start}"
        machines = dict.fromkeys(map(hardware, self.records.values()))
        return f"{train.minutes:g} min on {' or '.join(machines)}{head_start}"

    def setting(self, key: str) -> str | float:
        """Also one that only another entry sweeps. Empty if these models have none."""
        return self.values.get(key, self.settings.get(key, self.settings.get(f"{key}.kind", "")))

    def label_without(self, *keys: str) -> str:
        shown = (f"{key}={value}" for key, value in self.values.items() if key not in keys)
        return ", ".join([self.entry, *shown])

    def mean(self, figure: Figure) -> float | None:
        """Of each model's figure, with its interval. None if one lacks it: a failed seed is not dropped."""
        values = [value for name in self.records if (value := figure(name)) is not None]
        return estimate(values) if len(values) == len(self.records) else None


def group_models(
    records: Mapping[str, TrainingRecord], points: Mapping[str, SweepPoint | None]
) -> dict[str, Group]:
    """Each model's group."""
    by_label: dict[str, Group] = {}
    by_model = {}
    for name, record in records.items():
        point = points.get(name)
        swept = point.values.items() if point else ()
        new = Group(point.entry if point else name, {key: _plain(one) for key, one in swept if key != SEED})
        by_model[name] = by_label.setdefault(new.label, new)
        by_model[name].records[name] = record
    return by_model


def settings_of(record: TrainingRecord) -> dict[str, str | float]:
    """By dotted key."""
    return {key: _plain(value) for key, value in _leaves(record.settings.model_dump()) if value is not None}


def hardware(record: TrainingRecord) -> str:
    threads = f"{record.device}, {record.threads} thread{'s' * (record.threads > 1)}"
    return threads + f" in each of {record.processes} processes" * (record.processes > 1)


def budget_notes(groups: Iterable[Group]) -> list[str]:
    """A sentence for each task whose models were not trained alike."""
    tasks: dict[str, dict[str, list[str]]] = {}
    for group in groups:
        tasks.setdefault(group.record.settings.task, {}).setdefault(group.budget, []).append(group.entry)
    return [
        f"The budgets for {task.replace('_', '-')} differ, so a gap may come from that alone: "
        + "; ".join(f"{budget} for {', '.join(dict.fromkeys(names))}" for budget, names in budgets.items())
        + "."
        for task, budgets in tasks.items()
        if len(budgets) > 1
    ]


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _plain(value: Any) -> str | float:
    """A number, or text."""
    if isinstance(value, dict):
        kind = value.get("kind", "")
        rest = ", ".join(key if one == {} else f"{key} {one}" for key, one in _leaves(value) if key != "kind")
        return f"{kind} ({rest})" if kind and rest else kind or rest or "default"
    if isinstance(value, bool):  # a CSV file would have to quote True
        return "yes" if value else "no"
    return value if isinstance(value, int | float) else "null" if value is None else str(value)
