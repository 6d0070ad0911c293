"""Versions in the model registry: adding one, and getting one back."""

import logging
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.cache import cached_folder
from hyperinr.io.file_states import content_hash
from hyperinr.models.folder import MODEL_FILE
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.bundle import MODEL_FOLDER, save_bundle
from hyperinr.pipeline.tracking.descriptions import version_note
from hyperinr.pipeline.tracking.store import connect, describe_store, unless_missing
from hyperinr.pipeline.tracking.trained_on import training_marks
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

logger = logging.getLogger(__name__)

ALIAS = "champion"
WEIGHTS_TAG = "weights_sha256"
BUNDLE_TAG, BUNDLE_VERSION = "bundle_version", "2"  # the first had a signature that dropped unknown keys
ONNX_TAG, ONNX_FILE = "onnx", "model.onnx"
MARKS_FILE = "trained-on.npy"
MODEL_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+))")


def registered_name(settings: Settings, model: str) -> str:
    """The models of a sweep share their entry's. Neither part can hold a dot."""
    return f"{settings.project}.{settings.entry_of(model)}"


def version_of(
    client: "MlflowClient", name: str, folder: Path, data: PreparedData, run: "Run", tags: Mapping[str, str]
) -> "ModelVersion":
    """The version that holds the weights in the model folder, added unless it is there with its files."""
    weights = content_hash(folder / MODEL_FILE)
    versions = client.search_model_versions(f"name = '{name}' and tags.{WEIGHTS_TAG} = '{weights}'")
    for version in sorted(versions, key=lambda version: int(version.version)):
        if has_files(client, version):
            return version
    if not unless_missing(client.get_registered_model, name):
        client.create_registered_model(name)
    path = f"model-{weights[:12]}"
    record = TrainingRecord.read(folder)
    with tempfile.TemporaryDirectory() as scratch:
        bundle = save_bundle(folder, Path(scratch))
        if record.data_hash == data.manifest.content_hash:
            np.save(bundle / MARKS_FILE, training_marks(data.names("train"), data.images("train")))
        client.log_artifacts(run.info.run_id, str(bundle), path)
    source = f"{run.info.artifact_uri}/{path}"
    return client.create_model_version(
        name,
        source,
        run.info.run_id,
        {**tags, WEIGHTS_TAG: weights, BUNDLE_TAG: BUNDLE_VERSION},
        description=version_note(record),
    )


def store_onnx(client: "MlflowClient", version: "ModelVersion", model: Hypernetwork) -> str:
    """Put an ONNX file beside the version's weights, unless it has one. Returns its name, or why not."""
    from hyperinr.models.export import export_onnx

    if version.tags.get(ONNX_TAG) == ONNX_FILE:  # a failure, such as a missing package, may have passed
        return ONNX_FILE
    with tempfile.TemporaryDirectory() as scratch:
        file, outcome = Path(scratch, ONNX_FILE), ONNX_FILE
        try:
            export_onnx(model, file)
        except HyperinrError as error:
            outcome = f"none: {error}"
            logger.info("%s version %s has no ONNX file. %s", version.name, version.version, error)
        else:
            _artifacts(client, version).log_artifact(str(file))
    client.set_model_version_tag(version.name, version.version, ONNX_TAG, outcome)
    return outcome


def refresh_bundle(client: "MlflowClient", version: "ModelVersion") -> None:
    """Renew the serving files around a version's weights, if an earlier hyperinr wrote them."""
    if BUNDLE_TAG not in version.tags:
        with tempfile.TemporaryDirectory() as scratch:
            fetch_version(client, version, Path(scratch, "weights"))
            bundle = save_bundle(Path(scratch, "weights"), Path(scratch))
            shutil.rmtree(bundle / MODEL_FOLDER)  # those stay as they are, even if this is interrupted
            _artifacts(client, version).log_artifacts(str(bundle))
        client.set_model_version_tag(version.name, version.version, BUNDLE_TAG, BUNDLE_VERSION)


def has_files(client: "MlflowClient", version: "ModelVersion") -> bool:
    """`mlflow gc` removes a deleted run's files, and leaves the version that lay among them."""
    return MODEL_FILE in _files_in(client, version, MODEL_FOLDER)


def fetch_marks(client: "MlflowClient", version: "ModelVersion") -> np.ndarray | None:
    """The `training_marks` of a version, if it has them."""
    if MARKS_FILE not in _files_in(client, version, None):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        return np.load(_artifacts(client, version).download_artifacts(MARKS_FILE, scratch))


def version_at(client: "MlflowClient", name: str, alias: str) -> "ModelVersion | None":
    model = unless_missing(client.get_registered_model, name)
    return client.get_model_version(name, model.aliases[alias]) if model and alias in model.aliases else None


def fetch_version(client: "MlflowClient", version: "ModelVersion", folder: Path) -> None:
    """Fill `folder` with a version's model files. None of the version's code is fetched or run."""
    if not has_files(client, version):
        raise HyperinrError(
            f"The files of {version.name} version {version.version} are gone, as after `mlflow gc`. "
            "`dvc repro` registers the project's models again."
        )
    with tempfile.TemporaryDirectory() as scratch:
        files = _artifacts(client, version).download_artifacts(MODEL_FOLDER, scratch)
        shutil.copytree(files, folder, dirs_exist_ok=True)
    if content_hash(folder / MODEL_FILE) != version.tags[WEIGHTS_TAG]:
        raise HyperinrError(
            f"The files of {version.name} version {version.version} are not those registered."
        )


def version_named(client: "MlflowClient", uri: str) -> "ModelVersion":
    """The version that `models:/NAME@ALIAS` or `models:/NAME/VERSION` means now."""
    if not (match := MODEL_URI.fullmatch(uri)):
        raise UsageError(
            f"Write a registered model as models:/NAME@ALIAS or models:/NAME/VERSION, not {uri!r}."
        )
    name, alias, number = match.groups()
    version = (
        version_at(client, name, alias) if alias else unless_missing(client.get_model_version, name, number)
    )
    if version is None:
        known = ", ".join(model.name for model in client.search_registered_models(max_results=20))
        raise HyperinrError(f"There is no {uri} in {describe_store(client)}. Its models: {known or 'none'}.")
    if WEIGHTS_TAG not in version.tags:
        raise HyperinrError(f"{uri} was not registered by hyperinr.")
    logger.info("%s is version %s in %s", uri, version.version, describe_store(client))
    return version


def download_model(uri: str) -> Path:
    """A registered model's folder in the user's cache. An alias is looked up each time."""
    with connect(None, writing=False) as client:
        version = version_named(client, uri)
        identity = f"{version.run_id} {version.tags[WEIGHTS_TAG]}"
        return cached_folder(identity, lambda folder: fetch_version(client, version, folder))


def _artifacts(client: "MlflowClient", version: "ModelVersion") -> "ArtifactRepository":
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    source = client.get_model_version_download_uri(version.name, version.version)
    return get_artifact_repository(source, client.tracking_uri)


def _files_in(client: "MlflowClient", version: "ModelVersion", folder: str | None) -> list[str]:
    return [file.path.rpartition("/")[2] for file in _artifacts(client, version).list_artifacts(folder)]
