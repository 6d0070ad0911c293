"""Files and folders that appear whole or not at all."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import count
from pathlib import Path

from hyperinr.io.drafts import draft_in, is_draft, remove_abandoned
from hyperinr.io.paths import refuse_url

# Listing a folder for each file written to it would take quadratic time.
_tidy_once = lru_cache(maxsize=4096)(remove_abandoned)
_shared_draft: ContextVar[Callable[[Path], Path] | None] = ContextVar("shared_draft", default=None)
_numbers = count()


@contextmanager
def sharing_locks() -> Iterator[None]:
    """This thread's files get one lock for each folder, since a lock costs more than writing a small file."""
    with ExitStack() as stack:
        token = _shared_draft.set(cache(lambda folder: stack.enter_context(draft_in(folder))))
        stack.callback(_shared_draft.reset, token)
        yield


@contextmanager
def _file_draft(path: Path) -> Iterator[Path]:
    shared = _shared_draft.get()
    with nullcontext(shared(path.parent)) if shared else draft_in(path.parent) as stem:
        draft = stem.with_name(f"{stem.name}.{next(_numbers)}{path.suffix}")
        try:
            yield draft
        finally:
            with suppress(OSError):  # it has its own name by now, unless the block failed
                draft.unlink()


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path with the same extension to write to; it replaces `path` if the block succeeds.

    `durable` waits for the disk, so that the file also survives a power cut. A `path` that is itself the
    draft of an outer block is written in place.
    """
    refuse_url(path)
    _tidy_once(path.parent.absolute())
    with nullcontext(path) if is_draft(path) else _file_draft(path) as draft:
        yield draft
        if durable:
            _flush(draft)
        draft.replace(path)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path`, with all that is in it, if the block succeeds."""
    refuse_url(path)
    path = path.resolve()
    remove_abandoned(path.parent)
    with draft_in(path.parent) as draft:
        draft.mkdir()
        yield draft
        for file in draft.rglob("*"):
            if file.is_file():
                _flush(file)
        with draft_in(path.parent) as replaced:
            if path.exists():
                path.rename(replaced)
            draft.rename(path)
