"""A place is a local path, or a file or folder on S3."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from hyperinr.errors import HyperinrError
from hyperinr.io import s3
from hyperinr.io.atomic import whole_file
from hyperinr.io.paths import refuse_url, user_path


@dataclass(frozen=True)
class S3Path:
    """What jobs ask of a Path. It is not one, since a Path would drop a key's `//` and `./`."""

    uri: str
    etag: str = field(default="", compare=False)
    """That of the listing in which it was found."""

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: Path) -> "S3Path":
        return S3Path(f"{self.uri.rstrip('/')}/{name.as_posix()}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.uri).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.uri).suffix

    def is_dir(self) -> bool:
        """S3 has no empty folders, so a closing slash is what makes one."""
        return not s3.split(self.uri)[1] or self.uri.endswith("/") or any(s3.list_objects(self.uri))

    def exists(self) -> bool:
        return self.is_dir() or s3.exists(self.uri)


Place = Path | S3Path


def place(text: str) -> Place:
    if s3.is_s3(text):
        s3.split(text)  # before any message can show a key that was typed into it
        return S3Path(text)
    refuse_url(text, "a local path or s3://BUCKET/PATH")
    return user_path(text)


def identity(path: Place) -> object:
    """The same for all links to one file or folder, and None for a local one that is missing."""
    if isinstance(path, S3Path):
        return path.uri.rstrip("/")
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def name_within(path: Place, folder: Place) -> Path | None:
    """The relative name of `path`, if it lies below `folder`."""
    inner, outer = (Path(p.uri if isinstance(p, S3Path) else os.path.realpath(p)) for p in (path, folder))
    return inner.relative_to(outer) if outer in inner.parents else None


@contextmanager
def standing_for(file: Path, original: Place) -> Iterator[Path]:
    """Yield `file`, and have the block's errors name `original` instead."""
    try:
        yield file
    except HyperinrError as error:
        error.args = (str(error).replace(str(file), str(original)),)
        raise


@contextmanager
def local_file(path: Place) -> Iterator[Path]:
    """Yield the file to read: a local one itself, or a copy that lasts for the block."""
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder, standing_for(Path(folder, path.name), path) as file:
        s3.download_file(path.uri, file)
        yield file


@contextmanager
def written_to(path: Place) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path`, whole, if the block succeeds."""
    if isinstance(path, Path):
        with whole_file(path) as draft:
            yield draft
        return
    with tempfile.TemporaryDirectory() as folder, standing_for(Path(folder, path.name), path) as file:
        yield file
        s3.upload_file(file, path.uri)
