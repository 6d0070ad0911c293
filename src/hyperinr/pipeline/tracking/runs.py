"""One MLflow run for each trained model. Writes first ask what the run lacks, so repeats add nothing."""

import colorsys
import hashlib
import json
import logging
import math
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import psutil

from hyperinr.errors import HyperinrError
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.relocation import KIND_TAG, TRAINING_KIND, artifact_folder
from hyperinr.pipeline.tracking.store import connect, sqlite_file
from hyperinr.pipeline.tracking.workspace import DIRTY, experiment_name, git_commit
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

logger = logging.getLogger(__name__)

CURVES = ("loss", "learning_rate", "seconds", "validation_psnr")  # the last one marks a point as logged
HASHES = ("fingerprint", "data_hash", "code_hash")
COMMIT_TAG = "mlflow.source.git.commit"
ORIGIN_TAGS = ("from", "from_weights_hash")
LINEAGE = (*HASHES, COMMIT_TAG, *ORIGIN_TAGS)
EXPERIMENT_TAG = "dvc_experiment"
PROCESS_TAG = "training_process"
COLOUR_TAG = "mlflow.runColor"
GREY = "#999999"  # for the runs without curves
# Each hue lies a golden angle from the last, and the lightness takes turns, so the first ones are far apart.
COLOURS = [
    "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(0.58 + 0.382 * n, lightness, 0.75)).hex()
    for n, lightness in enumerate([0.42, 0.56, 0.3] * 20)
]


@contextmanager
def live_log(settings: Settings) -> Iterator[Callable[[TrainingRecord], None]]:
    """A progress callback for the trainer that never raises and leaves a failing store alone for a while.

    If the block fails or is interrupted, the run ends too.
    """
    retry_at = 0.0
    run: Run | None = None

    def on_progress(record: TrainingRecord | None) -> None:
        nonlocal retry_at, run
        started = time.monotonic()
        if started < retry_at:
            return
        try:
            with connect(settings.tracking.uri, hurried=True) as client:
                if record:
                    run = log_training(client, settings.project, record)
                else:
                    end_abandoned_runs(client, settings.project)
        except HyperinrError as error:
            if not retry_at:
                logger.warning("%s. Training goes on, and its metrics are published later.", error)
            retry_at = started + 20 * (time.monotonic() - started)  # waiting costs at most 5% of the time

    on_progress(None)  # importing MLflow and creating a store take seconds, which are not training time
    try:
        yield on_progress
    except BaseException as error:
        if run and run.info.status != "FINISHED":
            with suppress(HyperinrError), connect(settings.tracking.uri, hurried=True) as client:
                client.set_terminated(run.info.run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def end_abandoned_runs(client: "MlflowClient", project: str) -> None:
    """A process that is killed outright cannot end its run, so the next one on its machine does."""
    if not (experiment := client.get_experiment_by_name(project)):
        return
    for run in client.search_runs([experiment.experiment_id], "attributes.status = 'RUNNING'"):
        host, _, process = run.data.tags.get(PROCESS_TAG, "").rpartition(":")
        if host == socket.gethostname() and not psutil.pid_exists(int(process)):
            client.set_terminated(run.info.run_id, "KILLED")


def log_training(client: "MlflowClient", project: str, record: TrainingRecord) -> "Run":
    """Find or create the record's run, and bring it up to date."""
    from mlflow.entities import Metric, RunTag

    run = _run_of(client, _experiment(client, project), record)
    run_id, now = run.info.run_id, time.time_ns() // 10**6
    if commit := better_commit(run.data.tags, git_commit()):
        client.set_tag(run_id, COMMIT_TAG, commit)
    if COLOUR_TAG not in run.data.tags:
        colour_runs(client, run.info.experiment_id)
    if record.finished:
        show_score(client, run, record)
    if run.info.status == "FINISHED":
        return client.get_run(run_id)
    if run.info.status != "RUNNING":
        client.update_run(run_id, "RUNNING")
    logged = _logged_points(client, run)
    points = [point for point in record.history if (point.step, point.validation_psnr) not in logged]
    curves = [(f"loss/{name}", value, point.step) for point in points for name, value in point.terms.items()]
    curves += [(name, getattr(point, name), point.step) for point in points for name in CURVES]
    log_params(client, run, flat(record.settings.model_dump(mode="json")) | {"parameters": record.parameters})
    hardware = {name: getattr(record, name) for name in ("device", "threads", "processes")}
    hardware[PROCESS_TAG] = f"{socket.gethostname()}:{os.getpid()}"
    client.log_batch(
        run_id,
        metrics=[Metric(name, value, now, step) for name, value, step in curves if _is_number(value)],
        tags=[RunTag(key, str(value)) for key, value in hardware.items()],
    )
    if record.finished:
        scores = {"best_validation_psnr": record.best_psnr, "start_validation_psnr": record.start_psnr}
        log_results(client, run, {"best_step": record.best_step, **scores})
        client.set_terminated(run_id)
    return client.get_run(run_id)


def log_results(client: "MlflowClient", run: "Run", results: Mapping[str, Any]) -> None:
    """Log the figures that are new or have changed."""
    from mlflow.entities import Metric

    now = time.time_ns() // 10**6
    changed = {key: value for key, value in results.items() if run.data.metrics.get(key) != value}
    metrics = [Metric(key, value, now, 0) for key, value in changed.items() if _is_number(value)]
    client.log_batch(run.info.run_id, metrics=metrics)


def log_params(client: "MlflowClient", run: "Run", values: Mapping[str, Any]) -> None:
    from mlflow.entities import Param

    new = [Param(key, str(value)) for key, value in values.items() if key not in run.data.params]
    client.log_batch(run.info.run_id, params=new)


def show_score(client: "MlflowClient", run: "Run", record: TrainingRecord, title: str = "validation") -> None:
    """Name the run's data set after its score. The UI drops a saved view at a reload, but not that column."""
    from mlflow.entities import Dataset, DatasetInput

    if not (run.inputs and run.inputs.dataset_inputs):
        source = json.dumps({"data_hash": record.data_hash})
        images = Dataset(f"{title}: {record.best_psnr:.2f} dB", record.data_hash[:8], "hyperinr", source)
        client.log_inputs(run.info.run_id, [DatasetInput(images)])


def colour_runs(client: "MlflowClient", experiment: str) -> None:
    """Give the latest models a colour each. The UI's own are a hash of the run's id, and often the same."""
    runs = client.search_runs([experiment], "tags.model LIKE '%'", max_results=len(COLOURS))[::-1]
    colours = [run.data.tags.get(COLOUR_TAG) for run in runs]
    for place, (run, colour) in enumerate(zip(runs, colours, strict=True)):
        if not colour or (colour in COLOURS and colour in colours[:place]):  # two pods chose at once
            colours[place] = next(free for free in COLOURS if free not in colours)
            client.set_tag(run.info.run_id, COLOUR_TAG, colours[place])


def better_commit(tags: Mapping[str, str], commit: str | None) -> str | None:
    """`commit`, if the tags have none (training pods are not told it) or one that lacks the settings."""
    known = tags.get(COMMIT_TAG)
    return commit if not known or (known.endswith(DIRTY) and not str(commit).endswith(DIRTY)) else None


def run_for(client: "MlflowClient", experiment: str, name: str, identity: object) -> "Run":
    """The run for something that is not a model. There is one for each `identity`, which is any JSON."""
    fingerprint = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    if found := _own_runs(client, experiment, f"tags.fingerprint = '{fingerprint}'"):
        return found[0]
    tags = {"fingerprint": fingerprint, COMMIT_TAG: git_commit(), COLOUR_TAG: GREY}
    return _new_run(client, experiment, name, tags)


def _own_runs(client: "MlflowClient", experiment: str, query: str) -> list["Run"]:
    """Each DVC experiment has runs of its own, since its figures and report are not the project's."""
    runs = client.search_runs([experiment], query, order_by=["attributes.start_time"])
    return [run for run in runs if run.data.tags.get(EXPERIMENT_TAG) == experiment_name()]


def _new_run(client: "MlflowClient", experiment: str, name: str, tags: Mapping[str, str | None]) -> "Run":
    trial = experiment_name()
    given = {key: value for key, value in {**tags, EXPERIMENT_TAG: trial}.items() if value}
    return client.create_run(experiment, tags=given, run_name=f"{name} ({trial})" if trial else name)


def _experiment(client: "MlflowClient", project: str) -> str:
    from mlflow.exceptions import MlflowException

    if not (experiment := client.get_experiment_by_name(project)):
        file = sqlite_file(client.tracking_uri)
        artifacts = artifact_folder(file, project).as_uri() if file else None
        try:
            return client.create_experiment(project, artifacts, {KIND_TAG: TRAINING_KIND})
        except MlflowException:
            if not (experiment := client.get_experiment_by_name(project)):  # else another pod was first
                raise
    if experiment.lifecycle_stage != "active":
        raise HyperinrError(
            f"The MLflow experiment {project} was deleted: change `project`, or run "
            f"`mlflow experiments restore -x {experiment.experiment_id}`"
        )
    return experiment.experiment_id


def _run_of(client: "MlflowClient", experiment: str, record: TrainingRecord) -> "Run":
    """The finished run that the record repeats, else the unfinished one that it resumes, else a new one.

    A budget in minutes, or a GPU, can give one fingerprint several different models; each gets its own run.
    """
    query = f"tags.fingerprint = '{record.fingerprint}' and tags.model = '{record.name}'"
    runs = _own_runs(client, experiment, query)
    points = {
        (point.step, point.validation_psnr) for point in record.history if _is_number(point.validation_psnr)
    }
    for run in runs:
        if run.info.status == "FINISHED" and points <= _logged_points(client, run):
            return run
    for run in runs:
        if run.info.status != "FINISHED":
            logged = _logged_points(client, run)
            if logged <= points or (points <= logged and not record.finished):  # else it is another's curve
                return run
    tags = {"model": record.name, **{name: getattr(record, name) for name in HASHES}}
    if origin := record.origin:
        tags |= zip(ORIGIN_TAGS, (origin.source, origin.weights_hash), strict=True)
    return _new_run(client, experiment, record.name, tags)


def _logged_points(client: "MlflowClient", run: "Run") -> set[tuple[int, float]]:
    return {(metric.step, metric.value) for metric in client.get_metric_history(run.info.run_id, CURVES[-1])}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def flat(tree: Mapping[str, Any], joint: str = ".") -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            leaves |= {key + joint + inner: leaf for inner, leaf in flat(value, joint).items()}
        else:
            leaves[key] = value
    return leaves
