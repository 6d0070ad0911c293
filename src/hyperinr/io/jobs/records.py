"""What a job records of its outputs: in a hidden file in their folder, or on S3 in each one's metadata.

It is a set of facts, each stored as its hash. No fact is ever taken back and their order means nothing, so
jobs can add to it at once, records can be merged, and a line that a kill cut short is only a fact unknown.
"""

import hashlib
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from hyperinr.io.drafts import THIS_MACHINE

PREFIX = ".hyperinr-record-"
METADATA_KEY = "hyperinr-record"
Fact = tuple[object, ...]


class Record:
    """One that cannot grow: an object's metadata are written only with the object."""

    def __init__(self, tokens: Iterable[bytes] = ()) -> None:
        self._tokens = set(tokens)

    @staticmethod
    def in_metadata(metadata: Mapping[str, str]) -> "Record":
        # Some stores and proxies give the names of headers capitals.
        lowered = {key.lower(): value for key, value in metadata.items()}
        return Record(lowered.get(METADATA_KEY, "").encode().split())

    def __contains__(self, fact: Fact) -> bool:
        return _token(fact) in self._tokens

    def add(self, *facts: Fact) -> None:
        pass

    def catch_up(self, *, new_writers: bool = False) -> None:
        pass


def as_metadata(facts: list[Fact]) -> dict[str, str]:
    return {METADATA_KEY: b" ".join(map(_token, facts)).decode()} if facts else {}


class FolderRecord(Record):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        # Appends from two machines can overwrite each other, and one user may not write to another's file.
        writer = _token((THIS_MACHINE, os.environ.get("HOME")))[:8].decode()
        self._own = folder / (PREFIX + writer)
        self._read_up_to = {self._own: 0}
        self._reading = threading.Lock()
        self.catch_up(new_writers=True)

    def add(self, *facts: Fact) -> None:
        if tokens := [token for token in map(_token, facts) if token not in self._tokens]:
            with self._own.open("ab") as file:
                file.write(b"\n%b\n" % b" ".join(tokens))  # the first line end closes a line cut short

    def catch_up(self, *, new_writers: bool = False) -> None:
        """Read what has been added since the last time. Looking for `new_writers` lists the folder."""
        with self._reading:
            if new_writers:
                self._read_up_to = dict.fromkeys(self._folder.glob(f"{PREFIX}*"), 0) | self._read_up_to
            for path, start in self._read_up_to.items():
                with (
                    suppress(FileNotFoundError, NotADirectoryError, PermissionError),
                    path.open("rb") as file,
                ):
                    file.seek(start)
                    for line in file:
                        if not line.endswith(b"\n"):  # it may still be being written
                            break
                        self._tokens.update(line.split())
                        self._read_up_to[path] += len(line)


def _token(fact: Fact) -> bytes:
    return hashlib.blake2b(ascii(fact).encode(), digest_size=10).hexdigest().encode()
