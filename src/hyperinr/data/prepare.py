"""From the `data` settings to a prepared data set."""

import logging
from pathlib import Path

from hyperinr.data.demo import collect_demo
from hyperinr.data.packing import pack
from hyperinr.data.prepared import PreparedData
from hyperinr.settings.data import DataSettings

log = logging.getLogger(__name__)


def prepare(settings: DataSettings, folder: Path) -> PreparedData:
    """Fill `folder`, which is empty or does not exist yet. The same input gives the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    pack(collect_demo(settings), settings, folder)
    return PreparedData.open(folder)
