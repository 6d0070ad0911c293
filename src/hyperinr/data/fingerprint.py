"""A quick way to tell that a source's files have changed."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from hyperinr.data.label_table import TABLE_NAMES
from hyperinr.data.listing import relative_names
from hyperinr.data.sources.source import Source
from hyperinr.io import s3
from hyperinr.io.file_states import content_hash
from hyperinr.io.paths import user_path
from hyperinr.settings.data import DataSettings


def source_fingerprint(settings: DataSettings) -> str:
    """Images count by name, size and time of change (on S3, by ETag), and a label table by its content."""
    total = hashlib.sha256(settings.source.encode())
    for fact in _facts(settings):
        total.update(ascii(fact).encode())
    return total.hexdigest()


def _facts(settings: DataSettings) -> Iterator[object]:
    source = Source.of(settings)
    yield from map(content_hash, source.other_files())
    if settings.path and s3.is_s3(settings.path):
        yield from (
            (entry.key, entry.etag) for entry in s3.list_objects(settings.path) if source.reads(entry.key)
        )
    elif settings.path:
        root = user_path(settings.path)
        for name in filter(source.reads, relative_names(root)):
            yield name, content_hash(root / name) if name.lower() in TABLE_NAMES else _stamp(root / name)
    if settings.labels:
        yield content_hash(user_path(s3.local_copy(settings.labels)))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:  # a broken link, which preparation skips
        return None
    return status.st_size, status.st_mtime_ns
