"""Sending what the steps wrote to files on to MLflow. The files are the truth, so an outage loses nothing."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.errors import HyperinrError
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking import descriptions
from hyperinr.pipeline.tracking.descriptions import NOTE_TAG, VIEW_TAG
from hyperinr.pipeline.tracking.runs import (
    COMMIT_TAG,
    end_abandoned_runs,
    log_results,
    log_training,
    new_run,
    own_runs,
)
from hyperinr.pipeline.tracking.store import connect
from hyperinr.pipeline.tracking.workspace import git_commit
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

logger = logging.getLogger(__name__)

PUBLICATION = "publication.json"
Figures = Mapping[str, Mapping[str, float]]


def publish(settings: Settings, models: Path, report: Path) -> dict[str, str]:
    """Give each run the curves, figures and report that it lacks. Returns the run ids by model."""
    results = json.loads((report / "metrics.json").read_bytes())
    records = {name: TrainingRecord.read(models / name) for name in settings.models}
    digest, studies = _digest(report), settings.chosen_studies()
    summaries = {study.own_run: study.summary for study in studies.values()}
    summaries |= {name: descriptions.summary(record) for name, record in records.items()}
    with connect(settings.tracking.uri) as client:
        runs = {name: log_training(client, settings.project, record) for name, record in records.items()}
        end_abandoned_runs(client, settings.project)
        experiment = next(iter(runs.values())).info.experiment_id
        names = {key for row in results.values() for key in _flat(row)}
        _describe_experiment(client, experiment, descriptions.headlines(names, studies))
        for name in summaries:
            if name in results and name not in records:
                runs[name] = _study_run(client, experiment, name, results[name])
        for name, run in runs.items():
            run_id, figures = run.info.run_id, _flat(results.get(name, {}))
            log_results(client, run, figures)
            if NOTE_TAG not in run.data.tags:  # people edit it
                meanings = descriptions.headlines(figures, studies)
                note = descriptions.run_note(summaries[name], experiment, run_id, meanings)
                client.set_tag(run_id, NOTE_TAG, note)
            if run.data.tags.get("report_hash") != digest:
                for path in _files(report):
                    folder = path.relative_to(report).parent
                    if folder.parts[:1] != ("pictures",):
                        client.log_artifact(run_id, str(path), ("report" / folder).as_posix())
                if (pictures := report / "pictures" / name).is_dir():
                    client.log_artifacts(run_id, str(pictures), "pictures")
                client.set_tag(run_id, "report_hash", digest)  # last, so an upload cut short is done again
            if name not in records and run.info.status != "FINISHED":
                client.set_terminated(run_id)
    return {name: runs[name].info.run_id for name in records}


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
        unpublished = _digest(report)
    (report / PUBLICATION).write_text(json.dumps({"unpublished": unpublished}) + "\n")


def _describe_experiment(client: "MlflowClient", identity: str, shown: Iterable[str]) -> None:
    experiment = client.get_experiment(identity)
    if NOTE_TAG not in experiment.tags:
        client.set_experiment_tag(identity, NOTE_TAG, descriptions.EXPERIMENT)
    view = descriptions.scores_view(shown, experiment.creation_time or 0)
    client.set_experiment_tag(identity, VIEW_TAG, view)


def _study_run(client: "MlflowClient", experiment: str, name: str, results: Figures) -> "Run":
    """A study's figures that are no model's have a run of their own, for each set of results."""
    repeatable = {key: value for key, value in _flat(results).items() if not key.endswith("seconds")}
    fingerprint = hashlib.sha256(json.dumps(repeatable, sort_keys=True).encode()).hexdigest()
    if found := own_runs(client, experiment, f"tags.fingerprint = '{fingerprint}'"):
        return found[0]
    return new_run(client, experiment, name, {"fingerprint": fingerprint, COMMIT_TAG: git_commit()})


def _flat(results: Figures) -> dict[str, float]:
    return {f"{group}/{key}": value for group, figures in results.items() for key, value in figures.items()}


def _files(report: Path) -> list[Path]:
    return sorted(path for path in report.rglob("[!.]*") if path.is_file() and path.name != PUBLICATION)


def _digest(report: Path) -> str:
    digest = hashlib.sha256()
    for path in _files(report):
        digest.update(
            path.relative_to(report).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest()
        )
    return digest.hexdigest()
