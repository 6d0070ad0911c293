"""Publish what MLflow still lacks, register each model, and let it challenge the champion."""

import json
import logging
from pathlib import Path

import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.models.devices import pick_device
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.champion import challenge
from hyperinr.pipeline.tracking.descriptions import headlines
from hyperinr.pipeline.tracking.publishing import publish
from hyperinr.pipeline.tracking.registry import version_of
from hyperinr.pipeline.tracking.runs import COMMIT_TAG, LINEAGE, better_commit
from hyperinr.pipeline.tracking.store import connect
from hyperinr.pipeline.tracking.workspace import experiment_name

logger = logging.getLogger(__name__)


def run(
    settings: Settings, output: Path, *, data: Path, models: Path, report: Path, device: str = "auto"
) -> None:
    run_ids = publish(settings, models, report)
    if experiment_name():
        logger.info("An experiment registers no model. To keep this one: `dvc exp apply`, then `dvc repro`.")
        registered = {}
    else:
        registered = _register(settings, run_ids, models, PreparedData.open(data), pick_device(device))
    (output / "registered.json").write_text(json.dumps(registered, indent=2) + "\n")
    logger.info("`hyperinr ui` shows the runs and the models.")


def _register(
    settings: Settings, run_ids: dict[str, str], models: Path, data: PreparedData, device: torch.device
) -> dict[str, object]:
    registered: dict[str, object] = {}
    with connect(settings.tracking.uri) as client:
        for model, run_id in run_ids.items():
            name = f"{settings.project}.{model}"  # neither part can hold a dot
            tracked = client.get_run(run_id)
            shown = headlines(tracked.data.metrics, settings.chosen_studies())
            tags = {key: f"{tracked.data.metrics[key]:.6g}" for key in shown}
            tags |= {key: value for key, value in tracked.data.tags.items() if key in LINEAGE}
            version = version_of(client, name, models / model, data, tracked, tags)
            if commit := better_commit(version.tags, tags.get(COMMIT_TAG)):
                client.set_model_version_tag(name, version.version, COMMIT_TAG, commit)
            verdict = challenge(client, version, models / model, data, settings.lpips, device)
            outcome = (
                "is champion"
                if verdict.champion == int(version.version)
                else f"does not replace version {verdict.champion}"
            )
            logger.info("%s version %s %s: %s", name, version.version, outcome, verdict.reason)
            registered[model] = {"name": name, "version": int(version.version), **vars(verdict)}
    return registered
