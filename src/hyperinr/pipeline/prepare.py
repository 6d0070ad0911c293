"""Pack the source's images into train, validation and test splits."""

from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.data.prepare import prepare
from hyperinr.data.snapshot import read_from_copy
from hyperinr.errors import HyperinrError
from hyperinr.pipeline.source import FILES, located

if TYPE_CHECKING:
    from hyperinr.pipeline.params import Settings


def run(settings: "Settings", output: Path, *, source: Path | None = None) -> None:
    """`source` is the source stage's output, which holds no copy if the images are read in place."""
    given = located(settings.data)
    data = read_from_copy(given, source / FILES) if source else given
    try:
        prepare(data, output)
    except HyperinrError as error:  # it is the originals that the user must mend
        message = str(error)
        for copy, original in (data.labels, settings.data.labels), (data.path, settings.data.path):
            message = message.replace(copy, original) if copy and original else message
        error.args = (message,)
        raise
