"""A registered model's folder on disk, for a step that starts from it or compares with it."""

from pathlib import Path

from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.tracking.registry import (
    ALIAS,
    WEIGHTS_TAG,
    fetch_version,
    has_files,
    registered_name,
    version_at,
    version_named,
)
from hyperinr.pipeline.tracking.store import connect, sqlite_file, store_uri


def fetch_model(uri: str, tracking_uri: str | None, folder: Path) -> str:
    """Fill `folder` with the model. Returns its address by version, which lasts when an alias moves on."""
    with connect(tracking_uri, writing=False) as client:
        version = version_named(client, uri)
        fetch_version(client, version, folder)
    return f"models:/{version.name}/{version.version}"


def fetch_champion(settings: Settings, name: str, folder: Path) -> Path | None:
    """`folder`, filled with the champion that the model `name` will challenge; None if there is none yet.

    A store that does not answer is a HyperinrError.
    """
    if (file := sqlite_file(store_uri(settings.tracking.uri))) and not file.exists():
        return None
    with connect(settings.tracking.uri, writing=False, hurried=True) as client:
        champion = version_at(client, registered_name(settings, name), ALIAS)
        if not (champion and WEIGHTS_TAG in champion.tags and has_files(client, champion)):
            return None
        fetch_version(client, champion, folder)
    return folder
