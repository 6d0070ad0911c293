"""A table of features, one row for each image file."""

import hashlib
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hyperinr import __version__
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.file_states import content_hash
from hyperinr.io.images.reading import read_picture
from hyperinr.io.images.resizing import resize
from hyperinr.io.jobs.running import JobError, process_in_groups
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


class _Input(NamedTuple):
    path: Place
    source: str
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
    context, known = f"{__version__} {model.architecture.dump()}", earlier.by_source if earlier else {}
    rows, done = np.empty((0, 0), np.float32), list[_Input]()

    def source_of(path: Place) -> str:
        content = path.etag if isinstance(path, S3Path) else content_hash(path)
        return hashlib.blake2b(f"{context} {content}".encode(), digest_size=12).hexdigest()

    def read(path: Place) -> tuple[_Input, Tensor | None]:
        """With no image if its row is known."""
        source = source_of(path)
        if earlier and source in known:
            return _Input(path, source, earlier.size), None
        with transfers.fetched(path) as (file, etag):
            image = read_picture(file, path).colour(model.channels)[None]
        if etag:  # it may have changed since the listing
            source = source_of(S3Path(str(path), etag))
        image = _central_square(image, side) if side else image
        if model.input_size not in (None, size := (image.shape[2], image.shape[3])):
            reason = "It is {1}x{0}, and the model takes {3}x{2}. Give --size to resize it."
            raise HyperinrError(reason.format(*size, *model.input_size))
        return _Input(path, source, size), image

    def add(group: list[tuple[_Input, Tensor | None]]) -> list[_Input]:
        """Known rows pass the same checks as new ones, so a rerun refuses what a first run would."""
        nonlocal rows
        inputs, images = [given for given, _ in group], [image for _, image in group if image is not None]
        _check_sizes(*done[:1], *inputs)
        new = iter(features(model, torch.cat(images), what, limit).cpu().numpy() if images else [])
        found = [known[given.source] if image is None else next(new) for given, image in group]
        if not done:
            rows = _table(len(paths), len(found[0]))
        for given, row in zip(inputs, found, strict=True):
            rows[len(done)] = row
            done.append(given)
        return inputs

    with Transfers(p for p in paths if isinstance(p, S3Path) and source_of(p) not in known) as transfers:
        failures = process_in_groups(
            paths, read, add, None, lambda job: math.prod(job[0].size) / BATCH_PIXELS
        )
    size = done[0].size if done else (0, 0)
    return Embedded(
        rows[: len(done)], [one.path for one in done], failures, [one.source for one in done], size
    )


def _central_square(image: Tensor, side: int) -> Tensor:
    height, width = image.shape[-2:]
    short = min(height, width)
    square = image.narrow(2, (height - short) // 2, short).narrow(3, (width - short) // 2, short)
    return resize(square, (side, side)).clamp(0, 1)


def _check_sizes(first: _Input, *others: _Input) -> None:
    for path, _, size in others:
        if size != first.size:
            raise JobError(
                f"{first.path} is {first.size[1]}x{first.size[0]} and {path} is {size[1]}x{size[0]}, "
                "so their features would not match. Give --size N to use central squares at NxN."
            )


def _table(count: int, length: int) -> np.ndarray:
    if count * length > MAX_NUMBERS:
        raise JobError(
            f"{count:,} images with {length:,} features each are past the limit of "
            f"{MAX_NUMBERS:,} numbers. Give a smaller --size or --max-features, or use --shard."
        )
    try:
        return np.empty((count, length), np.float32)
    except MemoryError as error:  # no fault of the first file
        raise JobError("There is not enough memory for all rows. Use --shard.") from error
