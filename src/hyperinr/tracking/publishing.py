"""Sending what the steps wrote to files on to MLflow. The files are the truth, so an outage loses nothing."""

import hashlib
import json
import logging
from pathlib import Path

from hyperinr.errors import HyperinrError
from hyperinr.settings.params import Settings
from hyperinr.tracking.runs import log_results, log_training
from hyperinr.tracking.store import connect
from hyperinr.training.record import TrainingRecord

logger = logging.getLogger(__name__)

PUBLICATION = "publication.json"


def publish(settings: Settings, models: Path, report: Path) -> dict[str, str]:
    """Give each model's run the curves, figures and report that it lacks. Returns the run ids by model."""
    results = json.loads((report / "metrics.json").read_bytes())
    records = {name: TrainingRecord.read(models / name) for name in settings.models}
    digest = _digest(report)
    run_ids = {}
    with connect(settings.tracking.uri) as client:
        for name, record in records.items():
            run = log_training(client, settings.project, record)
            run_id = run_ids[name] = run.info.run_id
            steps = results.get(name, {})
            log_results(
                client, run, {f"{step}/{key}": steps[step][key] for step in steps for key in steps[step]}
            )
            if run.data.tags.get("report_hash") != digest:
                for path in _files(report):
                    folder = path.relative_to(report).parent
                    if folder.parts[:1] != ("pictures",):
                        client.log_artifact(run_id, str(path), ("report" / folder).as_posix())
                if (pictures := report / "pictures" / name).is_dir():
                    client.log_artifacts(run_id, str(pictures), "pictures")
                client.set_tag(run_id, "report_hash", digest)  # last, so an upload cut short is done again
    return run_ids


def try_publish(settings: Settings, models: Path, report: Path) -> None:
    """Publish if the store answers, and say which in publication.json.

    That file is the same after every success and new after a failure. The register step depends on it, so it
    reruns just when it has something left to publish.
    """
    unpublished = None
    try:
        publish(settings, models, report)
    except HyperinrError as error:
        logger.warning("%s. The report is written; the register step will publish it.", error)
        unpublished = _digest(report)
    (report / PUBLICATION).write_text(json.dumps({"unpublished": unpublished}) + "\n")


def _files(report: Path) -> list[Path]:
    return sorted(path for path in report.rglob("*") if path.is_file() and path.name != PUBLICATION)


def _digest(report: Path) -> str:
    digest = hashlib.sha256()
    for path in _files(report):
        digest.update(
            path.relative_to(report).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest()
        )
    return digest.hexdigest()
