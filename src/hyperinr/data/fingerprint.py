"""A quick way to tell that a source's files have changed."""

import hashlib

from hyperinr.data.demo import photo_paths
from hyperinr.settings.data import DataSettings


def source_fingerprint(settings: DataSettings) -> str:
    total = hashlib.sha256(settings.source.encode())
    for path in photo_paths().values():
        total.update(path.read_bytes())
    return total.hexdigest()
