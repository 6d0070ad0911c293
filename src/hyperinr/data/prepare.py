"""From the `data` settings to a prepared data set."""

import logging
import tempfile
from pathlib import Path

from hyperinr.data.listing import describe_bytes
from hyperinr.data.packing import Skip, pack
from hyperinr.data.prepared import Manifest, PreparedData
from hyperinr.data.sources.source import Source
from hyperinr.settings.data import DataSettings

logger = logging.getLogger(__name__)

NAMED = 5  # skipped files that are printed for each reason


def prepare(settings: DataSettings, folder: Path) -> PreparedData:
    """Fill `folder`, which is empty or does not exist yet. The same input gives the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=folder) as scratch:
        collection = Source.of(settings).collect(Path(scratch))
        manifest = pack(collection, settings, folder)
    _log_summary(manifest, collection.skipped, sum(path.stat().st_size for path in folder.iterdir()))
    return PreparedData.open(folder)


def _log_summary(manifest: Manifest, skipped: list[Skip], disk: int) -> None:
    counts = ", ".join(f"{count:,} {split}" for split, count in manifest.counts.items())
    kind = f"{manifest.size} px, {manifest.depth}-bit {'grey' if manifest.channels == 1 else 'colour'}"
    kind += f", as pairs at {manifest.pair_scale}x" if manifest.pair_scale else ""
    logger.info(f"Prepared {counts} images ({kind}; {describe_bytes(disk)}).")
    for note in manifest.notes:
        logger.info(note)
    for reason, count in manifest.skipped.items():
        logger.warning(f"Skipped {count:,} of the files as {reason}:")
        for skip in [skip for skip in skipped if skip.reason == reason][:NAMED]:
            logger.warning(f"  {skip.name}" + (f": {skip.detail}" if skip.detail else ""))
        if count > NAMED:
            logger.warning(f"  and {count - NAMED:,} more, which skipped.json lists")
