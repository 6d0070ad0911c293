"""Going through many files: reading and writing overlap with computing, and a bad file stops nothing."""

import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from hyperinr.errors import HyperinrError

Loaded = TypeVar("Loaded")
Result = TypeVar("Result")
IN_FLIGHT = 2  # files being read, and files being written; each holds an image in memory


class JobError(HyperinrError):
    """A failure of the whole job, found while handling one of its files."""


def process(
    paths: Collection[Path],
    read: Callable[[Path], Loaded],
    compute: Callable[[Path, Loaded], Result],
    write: Callable[[Path, Result], None] | None = None,
) -> dict[Path, str]:
    """Read, compute and write for each path, and return why those that failed did.

    `compute` runs in this thread, in order. After an interrupt, writes that have begun are finished.
    """
    failures: dict[Path, str] = {}
    waiting = iter(paths)
    writes: deque[tuple[Path, Future[None]]] = deque()

    def finish_writes(leave: int) -> None:
        while len(writes) > leave:
            path, written = writes.popleft()
            with _noting_failure(path, failures):
                written.result()

    with ThreadPoolExecutor(2 * IN_FLIGHT) as pool, progress_bar(len(paths), "file") as bar:
        reads = deque(pool.submit(read, path) for path in islice(waiting, IN_FLIGHT - 1))
        for path in paths:
            reads.extend(pool.submit(read, later) for later in islice(waiting, 1))
            with _noting_failure(path, failures):
                result = compute(path, reads.popleft().result())
                if write:
                    finish_writes(leave=IN_FLIGHT - 1)
                    writes.append((path, pool.submit(write, path, result)))
                del result
            bar.update()
        finish_writes(leave=0)
    return failures


def progress_bar(total: int, unit: str) -> tqdm:
    """Shown only for work that takes a while, and rarely redrawn in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(total=total, unit=unit, delay=interval, mininterval=interval, leave=False, disable=total < 2)


def explain(error: Exception) -> str | None:
    """One line for a failure that the user can act on, and None for a fault in the program."""
    if isinstance(error, HyperinrError | OSError):
        return str(error)
    # torch reports a failed allocation as a RuntimeError.
    if isinstance(error, MemoryError) or any(s in str(error) for s in ("out of memory", "allocate memory")):
        return "There is not enough memory."
    return None


@contextmanager
def _noting_failure(path: Path, failures: dict[Path, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = explain(error)
        if reason is None or isinstance(error, JobError):
            raise
        failures[path] = reason if str(path) in reason else f"{path}: {reason}"
