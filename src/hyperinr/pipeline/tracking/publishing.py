"""Sending what the steps wrote to files on to MLflow. The files are the truth, so an outage loses nothing."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.errors import HyperinrError
from hyperinr.pipeline.hashing import files_hash
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking import descriptions
from hyperinr.pipeline.tracking.descriptions import NOTE_TAG, VIEW_TAG
from hyperinr.pipeline.tracking.runs import (
    colour_runs,
    end_abandoned_runs,
    flat,
    log_results,
    log_training,
    run_for,
)
from hyperinr.pipeline.tracking.store import connect
from hyperinr.pipeline.tracking.sweeps import best_of, group, swept_values
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

logger = logging.getLogger(__name__)

PUBLICATION = "publication.json"
DIGEST_TAG = "report_hash"


def publish(settings: Settings, models: Path, report: Path) -> dict[str, str]:
    """Give each run the curves and figures that it lacks, and store the report. Returns run ids by model."""
    results = {
        name: flat(row, "/") for name, row in json.loads((report / "figures.json").read_bytes()).items()
    }
    records = {name: TrainingRecord.read(models / name) for name in settings.models}
    digest, studies = files_hash(_files(report)), settings.chosen_studies()
    with connect(settings.tracking.uri) as client:
        runs = {name: log_training(client, settings.project, record) for name, record in records.items()}
        run_ids = {name: run.info.run_id for name, run in runs.items()}
        experiment = next(iter(runs.values())).info.experiment_id
        end_abandoned_runs(client, settings.project)
        colour_runs(client, experiment)
        shown = descriptions.headlines({key for row in results.values() for key in row}, studies)
        _describe_experiment(client, experiment, settings, shown)

        home = _store_report(client, experiment, sorted(run_ids.values()), report, digest)

        def complete(
            run: "Run", opening: str, figures: Mapping[str, float], owner: str | None = None
        ) -> None:
            run_id, written = run.info.run_id, run.data.tags.get(NOTE_TAG)
            log_results(client, run, figures)
            note = descriptions.run_note(written, opening, home, descriptions.headlines(figures, studies))
            if note != written:
                client.set_tag(run_id, NOTE_TAG, note)
            if run.data.tags.get(DIGEST_TAG) != digest:
                if owner and (pictures := report / "pictures" / owner).is_dir():
                    client.log_artifacts(run_id, str(pictures), "pictures")
                client.set_tag(run_id, DIGEST_TAG, digest)  # last, so an upload cut short is done again
            if owner not in records and run.info.status != "FINISHED":
                client.set_terminated(run_id)

        complete(home, descriptions.REPORT, {})
        for name, record in records.items():
            complete(runs[name], descriptions.summary(record), results.get(name, {}), name)
        for entry, names in settings.entries.items():
            if settings.sweep_of(names[0]):
                best = best_of(settings, entry, records)
                figures = {key: value for key, value in results.get(best, {}).items() if key in shown}
                parent = group(client, settings, runs, records[best], entry)
                complete(parent, descriptions.sweep_summary(len(names), best), figures)
        for study in studies.values():  # figures that are no model's have a run for each set of results
            if figures := results.get(name := study.own_run, {}):
                repeatable = {key: value for key, value in figures.items() if not key.endswith("seconds")}
                complete(run_for(client, experiment, name, repeatable), study.summary, figures, name)
    return run_ids


def known_runs(settings: Settings, records: Mapping[str, TrainingRecord]) -> dict[str, str]:
    """The run ids by model, for the report to name; none if the store does not answer at once."""
    with suppress(HyperinrError), connect(settings.tracking.uri, hurried=True) as client:
        return {
            name: log_training(client, settings.project, record).info.run_id
            for name, record in records.items()
        }
    return {}


def try_publish(settings: Settings, models: Path, report: Path) -> None:
    """Publish if the store answers, and say which in publication.json.

    The register step publishes whatever is left.
    """
    unpublished = None
    try:
        publish(settings, models, report)
    except HyperinrError as error:
        logger.warning("%s. The report is written; the register step will publish it.", error)
        unpublished = files_hash(_files(report))
    (report / PUBLICATION).write_text(json.dumps({"unpublished": unpublished}) + "\n")


def _store_report(
    client: "MlflowClient", experiment: str, runs: list[str], report: Path, digest: str
) -> "Run":
    """In a run of its own. Another set of models gets another, so that earlier runs keep their report."""
    home = run_for(client, experiment, "report", runs)
    if home.data.tags.get(DIGEST_TAG) != digest:
        for name, path in _files(report).items():
            if not name.startswith("pictures/"):
                client.log_artifact(home.info.run_id, str(path), f"report/{name}".rpartition("/")[0])
    return home


def _describe_experiment(
    client: "MlflowClient", identity: str, settings: Settings, shown: Mapping[str, str]
) -> None:
    experiment = client.get_experiment(identity)
    if NOTE_TAG not in experiment.tags:
        client.set_experiment_tag(identity, NOTE_TAG, descriptions.EXPERIMENT)
    swept = [key for name in settings.models for key in swept_values(settings, name)]
    view = descriptions.scores_view(shown, swept, experiment.creation_time or 0)
    client.set_experiment_tag(identity, VIEW_TAG, view)


def _files(report: Path) -> dict[str, Path]:
    paths = [path for path in report.rglob("[!.]*") if path.is_file() and path.name != PUBLICATION]
    return {path.relative_to(report).as_posix(): path for path in paths}
