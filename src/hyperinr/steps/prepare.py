"""Pack the source's images into train, validation and test splits."""

from pathlib import Path

from hyperinr.data.prepare import prepare
from hyperinr.settings import Settings


def run(settings: Settings, output: Path) -> None:
    prepare(settings.data, output)
