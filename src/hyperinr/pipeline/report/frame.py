"""Gather the training records and each study's section into one page, with tables and pictures beside it."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from hyperinr import __version__
from hyperinr.data.prepared import PreparedData
from hyperinr.errors import UsageError
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.report import training
from hyperinr.pipeline.report.glossary import Glossary
from hyperinr.pipeline.report.sweeps import add_sweep
from hyperinr.pipeline.tracking.publishing import known_runs, try_publish
from hyperinr.pipeline.tracking.workspace import git_commit
from hyperinr.studies import STANDARD
from hyperinr.studies.page.groups import Group, budget_notes
from hyperinr.studies.page.page import Page
from hyperinr.studies.results import Results, write_json
from hyperinr.studies.study import Study
from hyperinr.training.record import TrainingRecord

Tree = dict[str, dict[str, dict[str, float]]]
"""Figures by model and study, or by a study's own run and method."""

TEMPLATES = Path(__file__).with_name("templates")


def run(settings: Settings, output: Path, *, data: Path, models: Path, **results: Path) -> None:
    """`results` has the standard studies' outputs by name, and `studies`. One without any gets no section."""
    if folder := results.pop("studies", None):
        results |= {name: folder / name for name in settings.studies}
    records = {name: TrainingRecord.read(models / name) for name in settings.models}
    points = {name: settings.sweep_of(name) for name in records}
    page = Page(PreparedData.open(data).manifest, records, models, output, points=points)
    figures: Tree = {name: {"train": _training_figures(record)} for name, record in records.items()}
    sections, studies = [], settings.chosen_studies()
    for name, study in studies.items():
        if name in STANDARD and name not in results:
            continue
        if name not in results or not results[name].is_dir():
            raise UsageError(f"The report was given no results of the study {name}.")
        section = replace(page, folder=results[name], name=study.anchor or name, html=[], headlines=[])
        sections.append((section.name, study.title or name, section))
        if (found := Results.read(results[name])).skipped:
            section.notes(found.notes)
            continue
        study.report(found := study.results_type.read(results[name]), section)
        add_sweep(study, found, section)
        for row, own in found.metrics().items():
            if study.needs_models and row in records:
                figures[row][name] = own
            else:  # MLflow takes no comma in a metric's name
                figures.setdefault(study.own_run, {})[re.sub(r"\W+", "_", row.lower())] = own
    training.write(section := replace(page, name="training", html=[], headlines=[]))
    groups = page.groups_of(records)
    page.template(
        TEMPLATES / "index.html",
        style=(TEMPLATES / "style.css").read_text(encoding="utf-8"),
        title=settings.report.title or settings.project,
        sections=[*sections, ("training", "Training", section)],
        cautions=budget_notes(groups) + _seed_notes(groups),
        glossary=Glossary(),
        project=settings.project,
        runs=known_runs(settings, records),
        commit=git_commit(),
        version=__version__,
    )
    (output / "index.html").write_text(page.html[0], encoding="utf-8", errors="replace")
    write_json(output / "figures.json", figures)
    write_json(output / "metrics.json", _compared(figures, groups, studies))
    # DVC's own plot templates would join all models into one line.
    shutil.copyfile(TEMPLATES / "by-model.json", output / "plots" / "by-model.json")
    try_publish(settings, models, output)


def _training_figures(record: TrainingRecord) -> dict[str, float]:
    return {
        "validation_psnr": round(record.best_psnr, 6),
        "parameters": record.parameters,
        "steps": record.steps,
        "seconds": round(record.seconds, 3),
    }


def _seed_notes(groups: Iterable[Group]) -> list[str]:
    tasks = [group.record.settings.task for group in groups if len(group.records) == 1]
    sentence = "A small gap between models of one seed each may be luck; a list for train.seed tests that."
    return [sentence] * (len(set(tasks)) < len(tasks))


def _compared(figures: Tree, groups: Iterable[Group], studies: dict[str, Study]) -> Tree:
    """The studies' headlines alone, as means over seeds."""
    tree: Tree = {}
    for group in groups:
        tree[group.label] = own = {"train": {"validation_psnr": round(group.validation_psnr, 6)}}
        for name, study in studies.items():
            seeds = [figures[model].get(name, {}) for model in group.records]
            for key in study.main_figures([key for key in seeds[0] if all(key in seed for seed in seeds)]):
                own.setdefault(name, {})[key] = round(fmean(seed[key] for seed in seeds), 6)
    for study in studies.values():
        for method, row in figures.get(study.own_run, {}).items():
            if kept := {key: row[key] for key in study.main_figures(row)}:
                tree.setdefault(study.own_run, {})[method] = kept
    return tree
