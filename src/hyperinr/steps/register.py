"""Publish what MLflow still lacks, register each model, and let it challenge the champion."""

import json
import logging
from pathlib import Path

from hyperinr.data.prepared import PreparedData
from hyperinr.models.devices import pick_device
from hyperinr.settings.params import Settings
from hyperinr.tracking.champion import challenge
from hyperinr.tracking.descriptions import headlines
from hyperinr.tracking.publishing import publish
from hyperinr.tracking.registry import version_of
from hyperinr.tracking.runs import LINEAGE
from hyperinr.tracking.store import connect

logger = logging.getLogger(__name__)


def run(
    settings: Settings, output: Path, *, data: Path, models: Path, report: Path, device: str = "auto"
) -> None:
    prepared, processor = PreparedData.open(data), pick_device(device)
    registered = {}
    run_ids = publish(settings, models, report)
    with connect(settings.tracking.uri) as client:
        for model, run_id in run_ids.items():
            name = f"{settings.project}.{model}"  # neither part can hold a dot
            tracked = client.get_run(run_id)
            tags = {key: f"{tracked.data.metrics[key]:.6g}" for key in headlines(tracked.data.metrics)}
            tags |= {key: value for key, value in tracked.data.tags.items() if key in LINEAGE}
            version = version_of(client, name, models / model, tracked, tags)
            verdict = challenge(client, version, models / model, prepared, processor)
            outcome = (
                "is champion"
                if verdict.champion == int(version.version)
                else f"does not replace version {verdict.champion}"
            )
            logger.info("%s version %s %s: %s", name, version.version, outcome, verdict.reason)
            registered[model] = {"name": name, "version": int(version.version), **vars(verdict)}
    (output / "registered.json").write_text(json.dumps(registered, indent=2) + "\n")
    logger.info("`hyperinr ui` shows the runs and the models.")
