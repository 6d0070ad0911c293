"""A sweep in MLflow: its runs lie under one parent, and only its best model is registered."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.runs import log_params, run_for, show_score
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

PARENT_TAG = "mlflow.parentRunId"


def best_of(settings: Settings, entry: str, records: Mapping[str, TrainingRecord]) -> str:
    return max(settings.entries[entry], key=lambda name: records[name].best_psnr)


def swept_values(settings: Settings, name: str) -> dict[str, object]:
    return point.values if (point := settings.sweep_of(name)) else {}


def group(
    client: "MlflowClient", settings: Settings, runs: Mapping[str, "Run"], best: TrainingRecord, entry: str
) -> "Run":
    """The parent of the entry's runs. A run's parameters are final, so a changed sweep gets a new one."""
    from mlflow.exceptions import MlflowException

    members = {name: runs[name] for name in settings.entries[entry]}
    experiment = next(iter(members.values())).info.experiment_id
    parent = run_for(client, experiment, entry, [entry, *sorted(run.info.run_id for run in members.values())])
    values: dict[str, dict[str, None]] = {}
    for name, run in members.items():
        log_params(client, run, swept_values(settings, name))
        for key, value in swept_values(settings, name).items():
            values.setdefault(key, {})[str(value)] = None
        if (former := run.data.tags.get(PARENT_TAG)) != parent.info.run_id:
            client.set_tag(run.info.run_id, PARENT_TAG, parent.info.run_id)
            query = f"tags.`{PARENT_TAG}` = '{former}'"
            if former and not client.search_runs([experiment], query, max_results=1):
                with suppress(MlflowException):  # someone has removed it for good
                    client.delete_run(former)
    log_params(client, parent, {key: ", ".join(taken) for key, taken in values.items()} | {"best": best.name})
    show_score(client, parent, best, f"validation, best of {len(members)}")
    return parent
