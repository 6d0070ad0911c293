"""The hidden record that a job keeps in each folder that it writes to.

It is a set of facts, each stored as its hash. No fact is ever taken back and their order means nothing, so
jobs can add to it at once, records can be merged, and a line that a kill cut short is only a fact unknown.
"""

import hashlib
import os
import threading
from contextlib import suppress
from pathlib import Path

from hyperinr.io.drafts import THIS_MACHINE

PREFIX = ".hyperinr-record-"
Fact = tuple[object, ...]


class Record:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Appends from two machines can overwrite each other, and one user may not write to another's file.
        writer = _token((THIS_MACHINE, os.environ.get("HOME")))[:8].decode()
        self._own = folder / (PREFIX + writer)
        self._read_up_to = {self._own: 0}
        self._tokens: set[bytes] = set()
        self._reading = threading.Lock()
        self.catch_up(new_writers=True)

    def __contains__(self, fact: Fact) -> bool:
        return _token(fact) in self._tokens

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
