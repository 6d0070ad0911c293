"""A table of features, one row for each image file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.evaluation.features import features
from hyperinr.images.jobs import JobError, process
from hyperinr.images.reading import read_picture
from hyperinr.images.resizing import resize
from hyperinr.models.hypernetwork import Hypernetwork

MAX_NUMBERS = 4_000_000_000
BATCH_PIXELS = 1 << 16


def embed_files(
    model: Hypernetwork,
    paths: list[Path],
    what: Literal["latent", "weights"],
    side: int | None,
    limit: int | None = None,
) -> tuple[np.ndarray, list[Path], dict[Path, str]]:
    """The features, the files that they belong to, and why the other files failed.

    With `side`, each image's central square is resized to it. Without, all images must have one size.
    With `limit`, wider features are pooled as the probe pools them.
    """
    if side and model.input_size not in (None, (side, side)):
        raise UsageError("This model takes only {1}x{0} images: change --size.".format(*model.input_size))
    table = _Table(model, what, limit, len(paths))

    def read(path: Path) -> Tensor:
        image = read_picture(path).colour(model.channels)[None]
        return _central_square(image, side) if side else image

    failures = process(paths, read, table.add)
    table.flush()
    return table.rows[: len(table.paths)], table.paths, failures


def _central_square(image: Tensor, side: int) -> Tensor:
    height, width = image.shape[-2:]
    short = min(height, width)
    square = image.narrow(2, (height - short) // 2, short).narrow(3, (width - short) // 2, short)
    return resize(square, (side, side)).clamp(0, 1)


@dataclass
class _Table:
    model: Hypernetwork
    what: Literal["latent", "weights"]
    limit: int | None
    capacity: int
    rows: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    paths: list[Path] = field(default_factory=list)
    batch: list[Tensor] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)

    def add(self, path: Path, image: Tensor) -> None:
        size = image.shape[2], image.shape[3]
        if self.model.input_size not in (None, size):
            reason = "It is {1}x{0}, and the model takes {3}x{2}. Give --size to resize it."
            raise HyperinrError(reason.format(*size, *self.model.input_size))
        if not self.paths:
            self._admit(image)
        elif size != self.size:
            raise JobError(
                f"{self.paths[0]} is {self.size[1]}x{self.size[0]} and {path} is {size[1]}x{size[0]}, "
                "so their features would differ in length. Give --size N to use central squares at NxN."
            )
        self.paths.append(path)
        self.batch.append(image)
        if len(self.batch) * size[0] * size[1] >= BATCH_PIXELS:
            self.flush()

    def flush(self) -> None:
        if self.batch:
            start = len(self.paths) - len(self.batch)
            batch = features(self.model, torch.cat(self.batch), self.what, self.limit)
            if not start:
                self.rows = np.empty((self.capacity, batch.shape[1]), np.float32)
            self.rows[start : len(self.paths)] = batch.cpu().numpy()
            self.batch.clear()

    def _admit(self, image: Tensor) -> None:
        self.size = image.shape[2], image.shape[3]
        whole = self.model.latent_size(self.size) if self.what == "latent" else self.model(image).weight_count
        length = min(whole, self.limit or whole)
        if self.capacity * length > MAX_NUMBERS:
            raise JobError(
                f"{self.capacity:,} images with {length:,} features each are past the limit of "
                f"{MAX_NUMBERS:,} numbers. Give a smaller --size or --max-features."
            )
