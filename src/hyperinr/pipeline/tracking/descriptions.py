"""What MLflow's UI says about the experiment, the runs and the registered models, in Markdown."""

import json
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from hyperinr.studies.study import Study
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow.entities import Run

NOTE_TAG = "mlflow.note.content"
VIEW = "scores"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"

VALIDATION = {"train/validation_psnr": "dB on the validation images, at the step that was kept"}
EXPERIMENT = "One run for each model. For their figures: Model training > Runs > Views > Scores."
REPORT = "Its tables and charts are beside it, among this run's artifacts."


def headlines(names: Iterable[str], studies: Mapping[str, Study]) -> dict[str, str]:
    """The figures among `names` that a table of runs or versions shows, with their meanings."""
    patterns = {
        f"{name}/{key}": text for name, study in studies.items() for key, text in study.headlines.items()
    }
    names = sorted(names)
    return {
        name: text
        for key, text in (patterns | VALIDATION).items()
        for name in names
        if fnmatchcase(name, key)
    }


def summary(record: TrainingRecord) -> str:
    settings = record.settings
    job = record.job or settings.task.replace("_", "-")
    return (
        f"{job.capitalize()} with the {settings.layout} layout and the {settings.backbone.kind} backbone: "
        f"{record.parameters:,} parameters, trained for {record.steps:,} steps"
        + " on real pairs" * bool(record.pair_scale)
        + (f", starting from {_named(record.origin.source)}." if record.origin else ".")
    )


def sweep_summary(count: int, best: str) -> str:
    return f"A sweep of {count} models. The figures are those of `{best}`, the best on validation."


def run_note(written: str | None, opening: str, report: "Run", meanings: Mapping[str, str]) -> str:
    """People edit a note, so one that is `written` only has its link led to the run `report`."""
    link = f"#/experiments/{report.info.experiment_id}/runs/{report.info.run_id}/artifacts/report/index.html"
    if written is not None:
        return re.sub(r"#/experiments/\w+/runs/\w+/artifacts/report/index\.html", link, written)
    if meanings:
        loss = "the weighted sum of the terms `loss/NAME`; `log_mse`, a logarithm, is negative"
        meanings = {**meanings, "loss": loss}
    legend = "\n".join(f"- `{name}`: {meaning}" for name, meaning in meanings.items())
    return f"[Open the report]({link}). {opening}\n\n{legend}".strip()


def version_note(record: TrainingRecord) -> str:
    return f"{record.best_psnr:.2f} dB on its validation images. {summary(record)}"


def scores_view(shown: Iterable[str], swept: Iterable[str], created: int) -> str:
    """A saved view of the runs table, in the form that the UI stores. Its own default shows no figure."""
    settings = dict.fromkeys([*swept, "task", "layout", "backbone.kind", "parameters"])
    columns = [f"metrics.`{name}`" for name in shown] + [f"params.`{name}`" for name in settings]
    state = {
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": {
            column: max(8 * len(column) - 50, 90) for column in columns
        },  # pixels, for the names
        "chartsSearchFilter": "^(validation_psnr|loss(/.*)?)$",  # else the curves follow a hundred bar charts
    }
    return json.dumps({"name": VIEW.capitalize(), "createdAt": created, "state": json.dumps(state)})


def _named(source: str) -> str:
    """A link for a registered version. Any other name stays text, whatever it holds."""
    if version := re.fullmatch(r"models:/([\w.-]+)/(\d+)", source):
        return "[`{}`](#/models/{}/versions/{})".format(source, *version.groups())
    return "`{}`".format(re.sub(r"[`\s]", " ", source))
