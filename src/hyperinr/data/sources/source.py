"""Where a data set's images come from."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from hyperinr.data.packing import Collection
from hyperinr.registry import Registry
from hyperinr.settings.data import SOURCES, DataSettings, SharedDataSettings


class Source(SharedDataSettings):
    """Its fields are keys of `data`. The pipeline watches a folder named `path` and a file named `labels`."""

    registry: ClassVar[Registry["Source"]] = SOURCES
    name: ClassVar[str]
    is_versioned: ClassVar[bool] = False
    """Whether DVC keeps a copy of the images and the label table in a local `path`."""

    @staticmethod
    def of(settings: DataSettings) -> "Source":
        return Source.registry.find(settings.source, "data.source").parse(dict(settings), "data.")

    def collect(self, scratch: Path) -> Collection:
        """Every image, of `size` pixels a side, with its split. `scratch` lasts until they are packed."""
        raise NotImplementedError

    def reads(self, name: str) -> bool:
        """Whether a change to this file under `path` can change the data."""
        return True

    def other_files(self) -> Iterable[Path]:
        """What it reads besides `path` and `labels`."""
        return ()
