"""Publish what MLflow still lacks, register each entry's best model, and let it challenge the champion."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.data.prepared import PreparedData
from hyperinr.models.devices import pick_device
from hyperinr.models.folder import load_model
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.champion import challenge
from hyperinr.pipeline.tracking.descriptions import headlines
from hyperinr.pipeline.tracking.publishing import publish
from hyperinr.pipeline.tracking.registry import ALIAS, registered_name, store_onnx, version_of
from hyperinr.pipeline.tracking.runs import COMMIT_TAG, LINEAGE, better_commit
from hyperinr.pipeline.tracking.store import connect, describe_store
from hyperinr.pipeline.tracking.sweeps import best_of, swept_values
from hyperinr.pipeline.tracking.usage import description
from hyperinr.pipeline.tracking.workspace import experiment_name
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient

logger = logging.getLogger(__name__)


def run(
    settings: Settings, output: Path, *, data: Path, models: Path, report: Path, device: str = "auto"
) -> None:
    run_ids, registered = publish(settings, models, report), {}
    if experiment_name():
        logger.info("An experiment registers no model. To keep this one: `dvc exp apply`, then `dvc repro`.")
    else:
        records = {name: TrainingRecord.read(models / name) for name in settings.models}
        prepared = PreparedData.open(data)
        with connect(settings.tracking.uri) as client:
            for entry in settings.entries:
                best = best_of(settings, entry, records)
                registered[entry] = _register(
                    client, settings, models / best, run_ids[best], prepared, device
                )
    (output / "registered.json").write_text(json.dumps(registered, indent=2) + "\n")
    logger.info("`hyperinr ui` shows the runs and the models.")


def _register(
    client: "MlflowClient", settings: Settings, folder: Path, run_id: str, data: PreparedData, device: str
) -> dict[str, object]:
    name, tracked = registered_name(settings, folder.name), client.get_run(run_id)
    shown = headlines(tracked.data.metrics, settings.chosen_studies())
    tags = {key: f"{tracked.data.metrics[key]:.6g}" for key in shown}
    tags |= {key: str(value) for key, value in swept_values(settings, folder.name).items()}
    tags |= {key: value for key, value in tracked.data.tags.items() if key in LINEAGE}
    version, model = version_of(client, name, folder, data, tracked, tags), load_model(folder)
    if commit := better_commit(version.tags, tags.get(COMMIT_TAG)):
        client.set_model_version_tag(name, version.version, COMMIT_TAG, commit)
    onnx = store_onnx(client, version, model)  # before the alias, so that a champion is never without it
    verdict = challenge(client, version, model.to(pick_device(device)), folder, data, settings.lpips)

    number, written = int(version.version), client.get_registered_model(name).description
    uri = {None: f"models:/{name}/{number}", number: f"models:/{name}@{ALIAS}"}.get(verdict.champion)
    if (text := description(written, describe_store(client), uri, model)) != written:
        client.update_registered_model(name, text)
    outcome = {None: "is not champion", number: "is champion"}.get(
        verdict.champion, f"does not replace version {verdict.champion}"
    )
    logger.info("%s version %s %s: %s", name, number, outcome, verdict.reason)
    return {"name": name, "version": number, **vars(verdict), "model": folder.name, "onnx": onnx}
