"""Going through many files: reading and writing overlap with computing, and a bad file stops nothing."""

import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from hyperinr.errors import HyperinrError
from hyperinr.io.atomic import sharing_locks

if TYPE_CHECKING:
    from tqdm import tqdm

IN_FLIGHT = 2  # files being read, and groups being written; each is held in memory


class JobError(HyperinrError):
    """A failure of the whole job, found while handling one of its files."""


def process[File, Loaded](
    paths: Collection[File], read: Callable[[File], Loaded], compute: Callable[[File, Loaded], object]
) -> dict[File, str]:
    """`process_in_groups`, for one file at a time and with nothing to write."""
    return process_in_groups(paths, lambda path: (path, read(path)), lambda group: [compute(*group[0])])


def process_in_groups[File, Loaded, Result](
    paths: Collection[File],
    read: Callable[[File], Loaded],
    compute: Callable[[list[Loaded]], list[Result]],
    write: Callable[[File, Result], None] | None = None,
    share: Callable[[Loaded], float] = lambda _: 1,
) -> dict[File, str]:
    """Read, compute and write for each path, and return why those that failed did.

    `compute` runs in this thread, in order, on files whose `share`s add up to 1. After an interrupt, writes
    that have begun are finished.
    """
    failures: dict[File, str] = {}
    writes: deque[Future[None]] = deque()
    group: dict[File, Loaded] = {}

    def results_of(files: dict[File, Loaded]) -> list[tuple[File, Result]]:
        with noting_failure(next(iter(files)), failures) if len(files) == 1 else suppress(Exception):
            return list(zip(files, compute([*files.values()]), strict=True))
        # A group that failed is redone singly, which finds the file at fault.
        return [done for path in files if len(files) > 1 for done in results_of({path: files[path]})]

    def write_all(results: list[tuple[File, Result]]) -> None:
        assert write
        with sharing_locks():
            for path, result in results:
                with noting_failure(path, failures):
                    write(path, result)

    def finish_group() -> None:
        results = results_of(group)
        group.clear()
        if len(writes) == IN_FLIGHT:
            writes.popleft().result()
        if write:
            writes.append(pool.submit(write_all, results))

    with ThreadPoolExecutor(2 * IN_FLIGHT) as pool, progress_bar(len(paths), "file") as bar:
        reads, filled = ahead(pool, read, paths, IN_FLIGHT), 0.0
        for path in paths:
            with noting_failure(path, failures):
                group[path] = next(reads).result()
                filled += share(group[path])
            if filled >= 1:
                finish_group()
                filled = 0
            bar.update()
        if group:
            finish_group()
        for written in writes:
            written.result()
    return failures


def ahead[File, Result](
    pool: Executor, function: Callable[[File], Result], paths: Iterable[File], count: int
) -> Iterator[Future[Result]]:
    """Each path's call, in order, with `count` of them begun. `Executor.map` would begin them all."""
    begun: deque[Future[Result]] = deque()
    for path in paths:
        begun.append(pool.submit(function, path))
        if len(begun) == count:
            yield begun.popleft()
    while begun:
        yield begun.popleft()


def progress_bar(total: int, unit: str) -> "tqdm":
    """Shown only for work that takes a while, and rarely redrawn in a log file."""
    from tqdm import tqdm  # it would double the time of `hyperinr --help`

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
def noting_failure[File](path: File, failures: dict[File, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = explain(error)
        if reason is None or isinstance(error, JobError):
            raise
        failures[path] = reason if str(path) in reason else f"{path}: {reason}"
