"""Objects on S3 or any compatible store. Endpoint and credentials come from boto3's usual sources."""

import functools
import hashlib
import mimetypes
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from hyperinr.errors import HyperinrError, UsageError, require_extra
from hyperinr.io.cache import cached_folder

SCHEME = "s3://"
CONNECTIONS = 16


class S3Object(NamedTuple):
    uri: str
    key: str  # relative to the folder that was listed
    size: int
    etag: str


def is_s3(uri: object) -> bool:
    return isinstance(uri, str) and uri.startswith(SCHEME)


def list_objects(uri: str) -> Iterator[S3Object]:
    """The files at any depth under the folder `uri`."""
    bucket, folder = split(uri)
    prefix = folder.rstrip("/") + "/" if folder else ""
    with _request("list", uri) as client:
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            for entry in page.get("Contents", ()):
                key = entry["Key"]
                if not key.endswith("/"):  # consoles store an empty object for each folder
                    etag = entry["ETag"].strip('"')
                    yield S3Object(f"{SCHEME}{bucket}/{key}", key.removeprefix(prefix), entry["Size"], etag)


def exists(uri: str) -> bool:
    """Whether there is an object at exactly `uri`."""
    return head(uri) is not None


def stream(uri: str, consume: Callable[[bytes], object]) -> str:
    """Pass an object to `consume` in pieces, and return its ETag."""
    bucket, key = split(uri)
    with _request("download", uri) as client:
        reply = client.get_object(Bucket=bucket, Key=key)
        with closing(reply["Body"]) as body:
            for piece in body.iter_chunks(1 << 20):
                consume(piece)
    return reply["ETag"].strip('"')


def content_hash(uri: str) -> tuple[str, str]:
    """An object's SHA-256, and its ETag."""
    digest = hashlib.sha256()
    etag = stream(uri, digest.update)
    return digest.hexdigest(), etag


def read_bytes(uri: str) -> bytes:
    stream(uri, (data := bytearray()).extend)
    return bytes(data)


def write_bytes(uri: str, data: bytes) -> None:
    bucket, key = split(uri)
    with _request("upload", uri) as client:
        client.put_object(Bucket=bucket, Key=key, Body=data)


def download_file(uri: str, path: Path) -> None:
    download_files([(uri, path)])


def download_files(pairs: Iterable[tuple[str, Path]]) -> None:
    """Download in parallel. Each file appears whole or not at all."""
    with _request("reach", "S3") as client:
        from boto3.s3.transfer import TransferConfig, create_transfer_manager

        with create_transfer_manager(client, TransferConfig(max_concurrency=CONNECTIONS)) as manager:
            pending: list[tuple[str, Any]] = []
            for uri, path in pairs:
                path.parent.mkdir(parents=True, exist_ok=True)
                pending.append((uri, manager.download(*split(uri), str(path))))
                if len(pending) > 4 * CONNECTIONS:  # so that a failure stops the rest early
                    _finish(*pending.pop(0))
            for download in pending:
                _finish(*download)


def download_folder(uri: str, folder: Path) -> None:
    _download_objects(_folder_objects(uri), folder)


def upload_file(path: Path, uri: str, metadata: Mapping[str, str] | None = None) -> None:
    """The object appears whole or not at all."""
    kind = mimetypes.types_map.get(PurePosixPath(uri).suffix.lower(), "application/octet-stream")
    with _request("upload", uri) as client:
        client.upload_file(str(path), *split(uri), {"ContentType": kind, "Metadata": metadata or {}})


def local_copy(source: str | Path) -> Path:
    """A path as it is, or a cached copy of an S3 file or folder that is fetched again when it changes."""
    uri = str(source)
    if not is_s3(uri):
        return Path(source)
    if found := head(uri):
        name, etag = PurePosixPath(uri).name, found["ETag"]
        return cached_folder(f"{uri} {etag}", lambda folder: download_file(uri, folder / name)) / name
    objects = _folder_objects(uri)
    return cached_folder(repr(objects), lambda folder: _download_objects(objects, folder))


def _folder_objects(uri: str) -> list[S3Object]:
    if objects := list(list_objects(uri)):
        return objects
    raise HyperinrError(f"There is nothing at {uri}.")


def _download_objects(objects: list[S3Object], folder: Path) -> None:
    for entry in objects:
        if ".." in PurePosixPath(entry.key).parts:
            raise HyperinrError(f"Cannot download {entry.uri}: its name leads out of the folder.")
    download_files((entry.uri, folder / entry.key.lstrip("/")) for entry in objects)


def _finish(uri: str, download: Any) -> None:
    with _request("download", uri):
        download.result()


def head(uri: str) -> dict[str, Any] | None:
    """What S3 says of the object at exactly `uri`, if there is one."""
    bucket, key = split(uri)
    if not key or key.endswith("/"):
        return None
    with _request("read", uri) as client:
        try:
            return client.head_object(Bucket=bucket, Key=key)
        except client.exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == 404:
                return None
            if status == 403:  # a reply to HEAD has no body, so S3 cannot say why
                raise HyperinrError(
                    f"Cannot read {uri}: 403 Forbidden. Check the keys, and that they have s3:GetObject and "
                    "s3:ListBucket; without the latter, S3 also refuses to say that a file is missing."
                ) from error
            raise


def split(uri: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = uri.removeprefix(SCHEME).partition("/")
    if "@" in bucket or ":" in bucket:  # the URI stays out of the message, since it may hold a key
        raise UsageError(
            "An S3 address is s3://BUCKET/PATH. Keys and the endpoint go in AWS_ACCESS_KEY_ID, "
            "AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    if not is_s3(uri) or not bucket:
        raise UsageError(f"An S3 address is s3://BUCKET/PATH, not {uri!r}.")
    if re.search("[\udc80-\udcff]", key):
        raise UsageError(f"S3 cannot hold {uri}: its name is not valid UTF-8.")
    return bucket, key


@contextmanager
def _request(action: str, uri: str) -> Iterator[Any]:
    """Yield the client, and turn its failures into one line."""
    require_extra("s3", "boto3")
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError
    from s3transfer.exceptions import RetriesExceededError

    try:
        yield _client(os.getpid(), tuple(os.environ[name] for name in os.environ if name.startswith("AWS_")))
    except (Boto3Error, BotoCoreError, ClientError, RetriesExceededError) as error:
        raise HyperinrError(f"Cannot {action} {uri}: {' '.join(str(error).split())}") from error


@functools.lru_cache(maxsize=1)
def _client(_process: int, _environment: tuple[str, ...]) -> Any:
    """A client takes 0.1 s to build, and holds for one process and one set of AWS variables."""
    import boto3
    from botocore.config import Config

    config = Config(
        max_pool_connections=CONNECTIONS,
        connect_timeout=10,
        retries={"mode": "standard"},
        # Google Cloud Storage, and older Ceph and MinIO, refuse the checksums that boto3 adds by default.
        request_checksum_calculation=os.environ.get("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required"),
        response_checksum_validation=os.environ.get("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required"),
    )
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError as error:  # a malformed endpoint
        raise UsageError(f"Cannot use the S3 settings: {error}") from error
