"""Prepared data by hash, on a DVC remote, with no DVC project or git. One hash vouches for every byte.

DVC says where each file lies and how a folder is listed. Our own S3 client moves the bytes, since it omits
the checksums that some stores refuse.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io import s3
from hyperinr.io.atomic import whole_file


@dataclass(frozen=True)
class StoredData:
    remote: str
    """An s3:// folder, or a local one."""
    hash: str
    """As in dvc.lock."""

    def __post_init__(self) -> None:
        if not self.remote or not re.fullmatch(r"[0-9a-f]{32}\.dir", self.hash):
            raise UsageError(
                "Stored data need a remote, and a hash as in dvc.lock: 32 hexadecimal digits, then .dir."
            )

    @classmethod
    def store(cls, folder: Path, remote: str) -> Self:
        from dvc_data.hashfile.hash_info import HashInfo
        from dvc_data.hashfile.tree import Tree

        listing = Tree()
        for path in filter(Path.is_file, folder.rglob("*")):
            listing.add(path.relative_to(folder).parts, None, HashInfo("md5", _put(path, remote)))
        with tempfile.TemporaryDirectory() as scratch:  # last, so that a stored listing is a complete one
            file = Path(scratch, "listing")
            file.write_bytes(listing.as_bytes())
            return cls(remote, _put(file, remote, ".dir"))

    def fetch(self, folder: Path, only: str | None = None) -> None:
        """Copy the files, or `only` the one of that name, into `folder` and check them against the hash."""
        wanted = [(md5, folder.joinpath(*parts)) for parts, md5 in self._listing()]
        if not all(path.resolve().is_relative_to(folder.resolve()) for _, path in wanted):
            raise HyperinrError(f"The data {self.hash} list a file outside their folder.")
        self._get((md5, path) for md5, path in wanted if only is None or path == folder / only)

    def is_whole(self) -> bool:
        """Whether the listing and each of its files are there."""
        return _exists(address(self.remote, self.hash)) and all(
            _exists(address(self.remote, md5)) for _, md5 in self._listing()
        )

    def _listing(self) -> list[tuple[tuple[str, ...], str]]:
        """Each file's path and hash."""
        from dvc_data.hashfile.tree import Tree

        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "listing")
            self._get([(self.hash, file)])
            return [
                (parts, digest.value) for parts, _, digest in Tree.from_list(json.loads(file.read_bytes()))
            ]

    def _get(self, files: Iterable[tuple[str, Path]]) -> None:
        copies = [(address(self.remote, md5), path, md5) for md5, path in files]
        if s3.is_s3(self.remote):
            s3.download_files((source, path) for source, path, _ in copies)
        else:
            for source, path, _ in copies:
                _copy(Path(source), path)
        for source, path, md5 in copies:
            if md5_of(path) != md5.removesuffix(".dir"):
                raise HyperinrError(
                    f"{source} does not match its hash: delete it and the listing {self.hash}, "
                    "then push or prepare the data again."
                )


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def address(remote: str, md5: str) -> str:
    from dvc.data_cloud import Remote
    from dvc.fs import get_fs_cls

    scheme = "s3://" * s3.is_s3(remote)
    store = Remote("data", remote.removeprefix(scheme).rstrip("/"), get_fs_cls({"url": remote})()).odb
    return scheme + store.oid_to_path(md5)


def _exists(place: str) -> bool:
    return s3.exists(place) if s3.is_s3(place) else Path(place).is_file()


def _put(path: Path, remote: str, suffix: str = "") -> str:
    md5 = md5_of(path) + suffix
    target = address(remote, md5)
    if not s3.is_s3(remote):
        _copy(path, Path(target))
    elif not s3.exists(target):
        s3.upload_file(path, target)
    return md5


def _copy(source: Path, target: Path) -> None:
    with whole_file(target, durable=False) as draft:
        shutil.copyfile(source, draft)
