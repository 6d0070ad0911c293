"""Versions in the model registry: adding one, and getting one back."""

import hashlib
import logging
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.models.folder import MODEL_FILE
from hyperinr.storage.cache import cached_folder
from hyperinr.tracking.bundle import MODEL_FOLDER, save_bundle
from hyperinr.tracking.descriptions import model_note, version_note
from hyperinr.tracking.store import connect, describe_store, unless_missing
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion

logger = logging.getLogger(__name__)

WEIGHTS_TAG = "weights_sha256"
MODEL_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+))")


def version_of(
    client: "MlflowClient", name: str, folder: Path, run: "Run", tags: Mapping[str, str]
) -> "ModelVersion":
    """The version that holds the weights in the model folder, added unless it is there."""
    weights = _weights_hash(folder)
    if versions := client.search_model_versions(f"name = '{name}' and tags.{WEIGHTS_TAG} = '{weights}'"):
        return min(versions, key=lambda version: int(version.version))
    if not unless_missing(client.get_registered_model, name):
        client.create_registered_model(name, description=model_note(name))
    path = f"model-{weights[:12]}"
    with tempfile.TemporaryDirectory() as scratch:
        client.log_artifacts(run.info.run_id, str(save_bundle(folder, Path(scratch))), path)
    source = f"{run.info.artifact_uri}/{path}"
    note = version_note(TrainingRecord.read(folder))
    return client.create_model_version(
        name, source, run.info.run_id, {**tags, WEIGHTS_TAG: weights}, description=note
    )


def version_at(client: "MlflowClient", name: str, alias: str) -> "ModelVersion | None":
    model = unless_missing(client.get_registered_model, name)
    return client.get_model_version(name, model.aliases[alias]) if model and alias in model.aliases else None


def fetch_version(client: "MlflowClient", version: "ModelVersion", folder: Path) -> None:
    """Fill `folder` with a version's model files. None of the version's code is fetched or run."""
    from mlflow.artifacts import download_artifacts

    source = client.get_model_version_download_uri(version.name, version.version)
    with tempfile.TemporaryDirectory() as scratch:
        uri = f"{source}/{MODEL_FOLDER}"
        files = download_artifacts(uri, dst_path=scratch, tracking_uri=client.tracking_uri)
        shutil.copytree(files, folder, dirs_exist_ok=True)
    if _weights_hash(folder) != version.tags[WEIGHTS_TAG]:
        raise HyperinrError(
            f"The files of {version.name} version {version.version} are not those registered."
        )


def download_model(uri: str) -> Path:
    """The model folder for `models:/NAME@ALIAS` or `models:/NAME/VERSION`. An alias is never cached."""
    if not (match := MODEL_URI.fullmatch(uri)):
        raise UsageError(
            f"Write a registered model as models:/NAME@ALIAS or models:/NAME/VERSION, not {uri!r}."
        )
    name, alias, number = match.groups()
    with connect(None, writing=False) as client:
        version = (
            version_at(client, name, alias)
            if alias
            else unless_missing(client.get_model_version, name, number)
        )
        if version is None:
            known = ", ".join(model.name for model in client.search_registered_models(max_results=20))
            raise HyperinrError(
                f"There is no {uri} in {describe_store(client)}. Its models: {known or 'none'}."
            )
        if WEIGHTS_TAG not in version.tags:
            raise HyperinrError(f"{uri} was not registered by hyperinr.")
        logger.info("%s is version %s in %s", uri, version.version, describe_store(client))
        identity = f"{version.run_id} {version.tags[WEIGHTS_TAG]}"
        return cached_folder(identity, lambda folder: fetch_version(client, version, folder))


def _weights_hash(folder: Path) -> str:
    with (folder / MODEL_FILE).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
