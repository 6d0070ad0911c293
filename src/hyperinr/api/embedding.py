"""A table of features, one row for each image file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hyperinr import __version__
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.file_states import content_hash
from hyperinr.io.images.reading import read_picture
from hyperinr.io.images.resizing import resize
from hyperinr.io.jobs.running import JobError, explain, process
from hyperinr.io.jobs.transfers import Transfers
from hyperinr.io.places import Place, S3Path
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.vectors import features

MAX_NUMBERS = 4_000_000_000
BATCH_PIXELS = 1 << 16


class Embedded(NamedTuple):
    features: np.ndarray
    paths: list[Place]
    """The file of each row."""
    failures: dict[Place, str]
    sources: list[str]
    """For each row, a hash of its file's content or ETag, and of what else it needs beside the recipe."""
    size: tuple[int, int]
    """That of the images as the model saw them."""


class Earlier(NamedTuple):
    """Rows of the same recipe, which need not be computed again."""

    by_source: Mapping[str, np.ndarray]
    size: tuple[int, int]


def embed_files(
    model: Hypernetwork,
    paths: list[Place],
    what: Literal["latent", "weights"],
    side: int | None,
    limit: int | None = None,
    earlier: Earlier | None = None,
) -> Embedded:
    """A row for each of `paths` that can be read, in their order.

    With `side`, each image's central square is resized to it. Without, all images must have one size.
    With `limit`, wider features are pooled as the probe pools them.
    """
    if side and model.input_size not in (None, (side, side)):
        raise UsageError("This model takes only {1}x{0} images: change --size.".format(*model.input_size))
    table = _Table(model, what, limit, len(paths))
    context = f"{__version__} {model.architecture.dump()}"

    def source_of(path: Place) -> str:
        content = path.etag if isinstance(path, S3Path) else content_hash(path)
        return hashlib.blake2b(f"{context} {content}".encode(), digest_size=12).hexdigest()

    def read(path: Place) -> _Input:
        source = source_of(path)
        if earlier and source in known:
            return _Input(source, earlier.size, known[source])
        with transfers.fetched(path) as (file, etag):
            image = read_picture(file, path).colour(model.channels)[None]
        image = _central_square(image, side) if side else image
        source = (
            source_of(S3Path(str(path), etag)) if etag else source
        )  # it may have changed since the listing
        return _Input(source, (image.shape[2], image.shape[3]), image)

    known = earlier.by_source if earlier else {}
    with Transfers(
        path for path in paths if isinstance(path, S3Path) and source_of(path) not in known
    ) as transfers:
        failures = process(paths, read, table.add)
    table.flush()
    failures |= table.failures
    return Embedded(table.rows[: len(table.paths)], table.paths, failures, table.sources, table.size)


def _central_square(image: Tensor, side: int) -> Tensor:
    height, width = image.shape[-2:]
    short = min(height, width)
    square = image.narrow(2, (height - short) // 2, short).narrow(3, (width - short) // 2, short)
    return resize(square, (side, side)).clamp(0, 1)


class _Input(NamedTuple):
    source: str
    size: tuple[int, int]
    content: Tensor | np.ndarray
    """An image, or its finished row. Both pass the same checks, so a rerun refuses what a first run would."""


@dataclass
class _Table:
    model: Hypernetwork
    what: Literal["latent", "weights"]
    limit: int | None
    capacity: int
    rows: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    paths: list[Place] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    batch: dict[int, Tensor] = field(default_factory=dict)
    """The images that wait, by their rows."""
    size: tuple[int, int] = (0, 0)
    failures: dict[Place, str] = field(default_factory=dict)

    def add(self, path: Place, given: _Input) -> None:
        source, size, content = given
        if self.model.input_size not in (None, size):
            reason = "It is {1}x{0}, and the model takes {3}x{2}. Give --size to resize it."
            raise HyperinrError(reason.format(*size, *self.model.input_size))
        if not self.paths:
            self._admit(given)
        elif size != self.size:
            raise JobError(
                f"{self.paths[0]} is {self.size[1]}x{self.size[0]} and {path} is {size[1]}x{size[0]}, "
                "so their features would not match. Give --size N to use central squares at NxN."
            )
        if isinstance(content, Tensor):
            self.batch[len(self.paths)] = content
        else:
            self.rows[len(self.paths)] = content
        self.paths.append(path)
        self.sources.append(source)
        if len(self.batch) * size[0] * size[1] >= BATCH_PIXELS:
            self.flush()

    def flush(self) -> None:
        if self.batch:
            try:
                self._fill(self.batch)
            except Exception as error:  # taken for one file's failure, it would leave rows unfilled
                if reason := explain(error):
                    raise JobError(reason) from error
                raise
            self.batch.clear()

    def _fill(self, images: Mapping[int, Tensor]) -> None:
        """An image that the model refuses loses its row, and the others keep theirs."""
        try:
            self.rows[list(images)] = self._features(torch.cat([*images.values()]))
        except UsageError as error:
            if len(images) > 1:
                for row in reversed(list(images)):  # dropping a row moves only later ones
                    self._fill({row: images[row]})
            else:
                self._drop(min(images), str(error))

    def _drop(self, row: int, reason: str) -> None:
        self.rows[row : len(self.paths) - 1] = self.rows[row + 1 : len(self.paths)]
        path = self.paths.pop(row)
        del self.sources[row]
        self.failures[path] = f"{path}: {reason}"

    def _features(self, images: Tensor) -> np.ndarray:
        return features(self.model, images, self.what, self.limit).cpu().numpy()

    def _admit(self, first: _Input) -> None:
        self.size, content = first.size, first.content
        if not isinstance(content, Tensor):
            length = len(content)
        elif self.limit:  # pooling gives at most that many
            length = self._features(content).shape[1]
        elif self.what == "latent":
            length = self.model.latent_size(self.size)
        else:
            length = self.model(content).weight_count
        if self.capacity * length > MAX_NUMBERS:
            raise JobError(
                f"{self.capacity:,} images with {length:,} features each are past the limit of "
                f"{MAX_NUMBERS:,} numbers. Give a smaller --size or --max-features."
            )
        self.rows = np.empty((self.capacity, length), np.float32)
