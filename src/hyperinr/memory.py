"""Refusing work that cannot fit in memory, before the system kills it without a word."""

from pathlib import Path

import psutil

from hyperinr.errors import HyperinrError

# A container's limit, under cgroups 2 and 1.
LIMIT_FILES = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
TRIFLE = 2**24  # bytes that are not worth the time of asking


def free_memory() -> int:
    """Bytes that this process can still take."""
    texts = [path.read_text().strip() for path in LIMIT_FILES if path.is_file()]
    held = psutil.Process().memory_info()
    own = held.rss - getattr(held, "shared", 0)  # mapped files give way
    return min([psutil.virtual_memory().available, *(int(text) - own for text in texts if text != "max")])


def require_memory(need: float, job: str, remedy: str) -> None:
    if need > TRIFLE and need > (free := free_memory()):
        raise HyperinrError(
            f"{job} needs about {need / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free: {remedy}."
        )
