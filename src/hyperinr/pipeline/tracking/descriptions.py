"""What MLflow's UI says about the experiment, the runs and the registered models, in Markdown."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase

from hyperinr.training.record import TrainingRecord

NOTE_TAG = "mlflow.note.content"
VIEW = "scores"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"

# The figures that a table of runs or versions shows; a run has many more.
HEADLINES = {
    "evaluate/psnr": "dB on the test images, in one pass",
    "evaluate/pca_psnr": "its baseline: PCA that keeps as many numbers",
    "refine/psnr": "dB on a few test images, after their weights were fitted to them",
    "probe/weights_accuracy": "share of test images that a linear classifier gets right from the weights",
    "probe/pixels_accuracy": "its baseline: the same from the pixels",
    "superres/x*_gain": "dB over bicubic at that scale, on the test images",
    "train/validation_psnr": "dB on the validation images, at the step that was kept",
}

EXPERIMENT = "One run for each model. For their figures: Model training > Runs > Views > Scores."

STUDY_SUMMARY = (
    "Each backbone fitted to one image, with no hypernetwork. `METHOD/psnr` is in dB on the fitted pixels, "
    "and `METHOD/held_out_psnr` on pixels that the fit did not see."
)


def headlines(names: Iterable[str]) -> dict[str, str]:
    """The headline figures among `names`, with their meanings."""
    names = sorted(names)
    return {name: text for pattern, text in HEADLINES.items() for name in names if fnmatchcase(name, pattern)}


def summary(record: TrainingRecord) -> str:
    settings = record.settings
    job = record.job or settings.task.replace("_", "-")
    return (
        f"{job.capitalize()} with the {settings.layout} layout and the {settings.backbone.kind} backbone: "
        f"{record.parameters:,} parameters, trained for {record.steps:,} steps."
    )


def run_note(opening: str, experiment: str, run_id: str, figures: Iterable[str]) -> str:
    report = f"#/experiments/{experiment}/runs/{run_id}/artifacts/report/index.html"
    meanings = headlines(figures)
    if meanings:
        meanings["loss"] = "the mean logarithm of each image's squared error, so it is usually negative"
    legend = "\n".join(f"- `{name}`: {meaning}" for name, meaning in meanings.items())
    return f"[Open the report]({report}). {opening}\n\n{legend}".strip()


def model_note(name: str) -> str:
    return (
        "A hypernetwork: an image in, the weights of its coordinate network out. A new version becomes "
        "`champion` if it clearly beats the last one on validation images that neither trained on; its "
        "`decision` tag says how it did."
        f'\n\n```python\nmodel = hyperinr.load("models:/{name}@champion")\n```'
    )


def version_note(record: TrainingRecord) -> str:
    return f"{record.best_psnr:.2f} dB on its validation images. {summary(record)}"


def scores_view(figures: Iterable[str], created: int) -> str:
    """A saved view of the runs table, in the form that the UI stores. Its own default shows no figure."""
    columns = [f"metrics.`{name}`" for name in headlines(figures)]
    columns += [f"params.`{name}`" for name in ("task", "layout", "backbone.kind", "parameters")]
    state = {
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": {column: 8 * len(column) - 50 for column in columns},  # in pixels, to fit the names
        "chartsSearchFilter": "^(validation_psnr|loss)$",  # else the curves come after a hundred bar charts
    }
    return json.dumps({"name": VIEW.capitalize(), "createdAt": created, "state": json.dumps(state)})
