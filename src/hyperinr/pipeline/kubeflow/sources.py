"""Where a cluster run gets its data, and the models that it fine-tunes."""

import json
from typing import Any

from pydantic import ValidationError

from hyperinr.errors import HyperinrError, UsageError, require_extra
from hyperinr.io.paths import user_path
from hyperinr.io.s3 import is_s3, upload_file
from hyperinr.models.shipped import SHIPPED, shipped_names
from hyperinr.pipeline.kubeflow.datasets import StoredData, address
from hyperinr.pipeline.lock import hash_of, locked_stages
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.starts import PIN, REGISTERED, Fetched, fetched_starts, model_folder
from hyperinr.settings.cluster import ClusterSettings, size_in_bytes
from hyperinr.settings.data import DataSettings

REMEDY = "Run `dvc repro prepare` and `dvc push prepare`."
PLAIN_REMOTE = (
    "Pods read files by their hash, so the default remote must not be version_aware or worktree. Add a plain "
    "one with `dvc remote add -d NAME s3://BUCKET/PATH`, then `dvc repro -f prepare` and `dvc push prepare`."
)


def check_pods_can_prepare(settings: Settings) -> None:
    """Pods have neither this machine's files nor the internet."""
    data = settings.data
    places = [] if data.source == "demo" else [data.path, *filter(None, [data.labels])]
    for place in places:
        if not (place and (is_s3(place) or settings.cluster.is_mounted(place))):
            raise HyperinrError(
                f"The cluster cannot prepare {place or data.source}: it is not on S3 or in cluster.mounts. "
                "Prepare and push the data with DVC, and give the run their hash."
            )


def with_pinned_starts(settings: Settings, *, in_pods: bool = True, upload: bool = False) -> Settings:
    """Each `from` as a place that the run can read, with a digest, which thus joins the cache key."""
    models = {}
    with fetched_starts(settings, settings.models) as starts:
        places = {start: _place(start, settings.cluster, in_pods, upload) for start in {*starts.values()}}
        for name, start in starts.items():
            models[name] = settings.models[name].model_copy(
                update={"from": places[start] + PIN + start.digest}
            )
    return settings.with_models(models)


def _place(start: Fetched, cluster: ClusterSettings, in_pods: bool, upload: bool) -> str:
    source = start.source
    if is_s3(source) or source.startswith(REGISTERED):
        return source
    if source in shipped_names() and model_folder(source) == SHIPPED / source:
        return source
    if not in_pods or cluster.is_mounted(source):
        return str(user_path(source).absolute())
    if not upload:
        raise UsageError(f"Pods cannot read the model {source}: copy it to S3, or let `submit` upload it.")
    uri = f"{cluster.storage.rstrip('/')}/starts/{start.digest}"
    for file in start.folder.iterdir():
        upload_file(file, f"{uri}/{file.name}")
    return uri


def pushed_data(settings: Settings) -> StoredData:
    """The prepared data in dvc.lock, provided that they are what `settings` give, and are on the remote."""
    stage = locked_stages().get("prepare")
    if stage is None:
        raise HyperinrError(f"dvc.lock names no prepared data. {REMEDY}")
    _check_current(stage, settings)
    output = stage["outs"][0]
    if "md5" not in output:  # a push to a version-aware remote puts a list of files in its place
        raise HyperinrError(f"dvc.lock gives the prepared data no hash. {PLAIN_REMOTE}")
    if output.get("size", 0) >= size_in_bytes(settings.cluster.volume_size):
        raise HyperinrError(
            f"Each pod copies the prepared data, which take {output['size'] / 2**30:.2f}Gi: "
            f"raise cluster.volume_size from {settings.cluster.volume_size}."
        )
    return StoredData(_remote_holding(output["md5"]), output["md5"])


def _check_current(stage: dict[str, Any], settings: Settings) -> None:
    from hyperinr.pipeline.code import prepare_text  # imports the image readers

    # `dvc status` would not do: it learns of new images or code only when the code stage has run again.
    try:
        locked = DataSettings.model_validate(stage["params"]["params.yaml"]["data"])
    except (LookupError, ValidationError) as error:
        raise HyperinrError(
            f"The data in dvc.lock come from another version of hyperinr. {REMEDY}"
        ) from error
    if changed := [key for key, value in settings.data if getattr(locked, key) != value]:
        raise HyperinrError(f"The data in dvc.lock are stale: data.{changed[0]} has changed. {REMEDY}")
    if hash_of(prepare_text(settings)) not in [entry.get("md5") for entry in stage["deps"]]:
        raise HyperinrError(
            f"The data in dvc.lock are stale: their source or the preparing code has changed. {REMEDY}"
        )


def _remote_holding(listing: str) -> str:
    """The default remote, asked with DVC's own endpoint and keys."""
    require_extra("pipeline", "dvc")
    from dvc.repo import Repo

    try:
        with Repo() as repo:
            remote = repo.config["remote"].get(repo.config["core"].get("remote"), {})
            url = remote.get("url")
            if not is_s3(url):
                raise HyperinrError(
                    "DVC's default remote must be on S3: `dvc remote add -d NAME s3://BUCKET/PATH`."
                )
            if remote.get("version_aware") or remote.get("worktree"):
                raise HyperinrError(PLAIN_REMOTE)
            missing = _missing(repo.cloud.get_remote().odb, listing)
    except HyperinrError:
        raise
    except Exception as error:  # DVC passes on whatever its file systems raise
        raise HyperinrError(f"Cannot check the DVC remote: {' '.join(str(error).split())}") from error
    if missing == [listing]:
        raise HyperinrError(f"The prepared data are not on {url}. Run `dvc push prepare`.")
    if missing:
        raise HyperinrError(
            f"Some of the prepared data are gone from {url}. "
            f"Delete {address(url, listing)}, then run `dvc push prepare`."
        )
    return url


def _missing(store: Any, listing: str) -> list[str]:
    """Look for each file: `dvc status` and `dvc push` take a folder's listing as proof of its files."""
    path = store.oid_to_path(listing)
    if not store.fs.exists(path):
        return [listing]
    files = [entry["md5"] for entry in json.loads(store.fs.cat_file(path))]
    return [md5 for md5 in files if not store.fs.exists(store.oid_to_path(md5))]
