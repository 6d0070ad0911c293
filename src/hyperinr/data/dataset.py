"""A torch Dataset of images, as the trainer reads data."""

import copy
import hashlib
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from hyperinr.data.prepared import PAIR_SCALES, Rows
from hyperinr.errors import UsageError
from hyperinr.io.images.batches import as_batch
from hyperinr.io.images.levels import Levels
from hyperinr.io.images.reading import as_picture

VALIDATION_SHARE, MOST_VALIDATION = 0.1, 2000
SAMPLED_IMAGES = 256


class ImageSet(Protocol):
    """Square images of one size, in a train and a validation split. `PreparedData` is one."""

    @property
    def size(self) -> int: ...
    @property
    def channels(self) -> int: ...
    @property
    def levels(self) -> Levels: ...
    @property
    def content_hash(self) -> str: ...
    @property
    def pair_scale(self) -> int | None: ...
    def count(self, split: str) -> int: ...
    def batch(self, split: str, indices: Rows) -> Tensor: ...
    def pairs(self, split: str, indices: Rows) -> tuple[Tensor, Tensor]: ...
    def in_colour(self) -> Self: ...


class DatasetImages:
    """Items are read as they are needed, so a Dataset's own augmentation takes effect.

    An item is an image, a tuple that starts with one, or an input and a target 2 to 16 times as large.
    """

    def __init__(self, train: Any, validation: Any = None) -> None:
        """Without a `validation` Dataset, a fixed random tenth is held out."""
        if not hasattr(train, "__len__") or len(train) < (2 if validation is None else 1):
            raise UsageError("The data must be a folder, prepared data, or a Dataset of two or more images.")
        # Shuffled, so that the first images of a split are a fair sample.
        order = np.random.RandomState(0).permutation(len(train))
        if validation is None:
            held = min(max(round(VALIDATION_SHARE * len(train)), 1), MOST_VALIDATION)
            self._splits = {"train": (train, order[held:]), "validation": (train, order[:held])}
        elif len(validation):
            others = np.random.RandomState(0).permutation(len(validation))
            self._splits = {"train": (train, order), "validation": (validation, others)}
        else:
            raise UsageError("The validation Dataset is empty.")
        sample = [_images(train[item]) for item in self._splits["train"][1][:SAMPLED_IMAGES].tolist()]
        self.channels = max(len(image) for images in sample for image in images)
        self._sides = [image.shape[1] for image in sample[0]]
        self.size = self._sides[-1]
        self.pair_scale = self.size // self._sides[0] if len(self._sides) == 2 else None

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.batch("train", slice(SAMPLED_IMAGES)))

    @cached_property
    def content_hash(self) -> str:
        """Of a sample only: it names the data in a record, and is no key to resume by."""
        return hashlib.sha256(self.batch("train", slice(SAMPLED_IMAGES)).numpy().tobytes()).hexdigest()

    def count(self, split: str) -> int:
        return len(self._splits[split][1])

    def in_colour(self) -> Self:
        colour = copy.copy(self)
        colour.channels = 3
        return colour

    def batch(self, split: str, indices: Rows) -> Tensor:
        return self.pairs(split, indices)[1]

    def pairs(self, split: str, indices: Rows) -> tuple[Tensor, Tensor]:
        dataset, order = self._splits[split]
        shapes, rows = [(self.channels, side, side) for side in self._sides], []
        for item in order[indices].tolist():
            images = [one.expand(max(len(one), self.channels), -1, -1) for one in _images(dataset[item])]
            if (found := [tuple(image.shape) for image in images]) != shapes:
                raise UsageError(
                    f"Item {item} of the Dataset has the shape {' and '.join(map(str, found))}, not "
                    f"{' and '.join(map(str, shapes))}: crop or resize all to one square size."
                )
            rows.append(images)
        parts = [
            torch.stack(part).contiguous(memory_format=torch.channels_last)
            for part in zip(*rows, strict=True)
        ]
        return parts[0], parts[-1]


def _images(item: Any) -> list[Tensor]:
    """An image alone, or an input and its target. A label, or a mask of the same size, is left out."""
    first, second, *_ = (*item, None) if isinstance(item, tuple | list) else (item, None)
    image = _as_image(first)
    size = second.size[::-1] if isinstance(second, Image.Image) else getattr(second, "shape", ())
    size = tuple(size[1:] if isinstance(second, Tensor) else size[:2])
    is_pair = size in [(scale * image.shape[1], scale * image.shape[2]) for scale in PAIR_SCALES]
    return [image, _as_image(second)] if is_pair else [image]


def _as_image(image: Any) -> Tensor:
    """(channels, height, width) from such a tensor, a PIL image or an array."""
    if not isinstance(image, Tensor):
        picture = as_picture(image)
        return picture.colour(picture.channels)
    if image.dtype == torch.uint8:
        image = image / 255
    return as_batch(image[None], 1 if len(image) == 1 else 3)[0][0].detach().cpu()
