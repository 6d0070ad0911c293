"""What MLflow's UI says about the experiment, the runs and the registered models, in Markdown."""

import json
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from hyperinr.studies.study import Study
from hyperinr.training.record import TrainingRecord

NOTE_TAG = "mlflow.note.content"
VIEW = "scores"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"

VALIDATION = {"train/validation_psnr": "dB on the validation images, at the step that was kept"}
EXPERIMENT = "One run for each model. For their figures: Model training > Runs > Views > Scores."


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
        f"{record.parameters:,} parameters, trained for {record.steps:,} steps."
    )


def run_note(opening: str, experiment: str, run_id: str, meanings: dict[str, str]) -> str:
    report = f"#/experiments/{experiment}/runs/{run_id}/artifacts/report/index.html"
    if meanings:
        meanings["loss"] = "the weighted sum of the terms `loss/NAME`; `log_mse`, a logarithm, is negative"
    legend = "\n".join(f"- `{name}`: {meaning}" for name, meaning in meanings.items())
    return f"[Open the report]({report}). {opening}\n\n{legend}".strip()


def model_note(name: str) -> str:
    return (
        "A hypernetwork: an image in, the weights of its INR out. A new version becomes "
        "`champion` if it clearly beats the last one on validation images that neither trained on; its "
        "`decision` tag says how it did."
        f'\n\n```python\nmodel = hyperinr.load("models:/{name}@champion")\n```'
    )


def version_note(record: TrainingRecord) -> str:
    return f"{record.best_psnr:.2f} dB on its validation images. {summary(record)}"


def scores_view(shown: Iterable[str], created: int) -> str:
    """A saved view of the runs table, in the form that the UI stores. Its own default shows no figure."""
    columns = [f"metrics.`{name}`" for name in shown]
    columns += [f"params.`{name}`" for name in ("task", "layout", "backbone.kind", "parameters")]
    state = {
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": {column: 8 * len(column) - 50 for column in columns},  # in pixels, to fit the names
        "chartsSearchFilter": "^(validation_psnr|loss(/.*)?)$",  # else the curves follow a hundred bar charts
    }
    return json.dumps({"name": VIEW.capitalize(), "createdAt": created, "state": json.dumps(state)})
