"""A torch Dataset of images, as the trainer reads data."""

import copy
import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from hyperinr.data.prepared import Rows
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
    """Items are read as they are needed, so a Dataset's own augmentation takes effect."""

    pair_scale = None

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
        sample = [_as_image(train, int(item)) for item in self._splits["train"][1][:SAMPLED_IMAGES]]
        self.channels, self.size = max(len(image) for image in sample), sample[0].shape[1]

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.batch("train", slice(SAMPLED_IMAGES)))

    @cached_property
    def content_hash(self) -> str:
        """Of a sample only: it names the data in a record, and is no key to resume by."""
        return hashlib.sha256(self.batch("train", slice(SAMPLED_IMAGES)).numpy().tobytes()).hexdigest()

    def count(self, split: str) -> int:
        return len(self._splits[split][1])

    def pairs(self, split: str, indices: Rows) -> tuple[Tensor, Tensor]:
        raise UsageError("A Dataset holds single images. Pairs are read from a folder.")

    def in_colour(self) -> Self:
        colour = copy.copy(self)
        colour.channels = 3
        return colour

    def batch(self, split: str, indices: Rows) -> Tensor:
        dataset, order = self._splits[split]
        images = []
        for item in order[indices].tolist():
            image = _as_image(dataset, item)
            if image.shape[1:] != (self.size, self.size) or len(image) > self.channels:
                raise UsageError(
                    f"Item {item} of the Dataset has the shape {tuple(image.shape)}, not "
                    f"{(self.channels, self.size, self.size)}: crop or resize all to one square size."
                )
            images.append(image.expand(self.channels, -1, -1))
        return torch.stack(images).contiguous(memory_format=torch.channels_last)


def _as_image(dataset: Sequence[Any], item: int) -> Tensor:
    """(channels, height, width) from such a tensor, a PIL image, an array, or a tuple that starts so."""
    image = dataset[item]
    image = image[0] if isinstance(image, tuple | list) else image
    if not isinstance(image, Tensor):
        picture = as_picture(image)
        return picture.colour(picture.channels)
    if image.dtype == torch.uint8:
        image = image / 255
    return as_batch(image[None], 1 if len(image) == 1 else 3)[0][0].detach().cpu()
