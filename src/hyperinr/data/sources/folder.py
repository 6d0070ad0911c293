"""The folder source: anyone's images, as they lie on a disk or on S3."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from hyperinr.data.cutting import CutFiles, Cutting, cut_files, printable, visible_pixels
from hyperinr.data.identity import shared_digests
from hyperinr.data.label_table import TABLE_NAMES, read_label_table
from hyperinr.data.labels import NO_TABLE, Labels, attach_labels
from hyperinr.data.layout import Place, read_layout
from hyperinr.data.listing import is_image, list_images, local_folder
from hyperinr.data.packing import Collection, Skip
from hyperinr.data.prepared import SPLITS
from hyperinr.data.sources.source import Source
from hyperinr.data.splitting import assign_splits
from hyperinr.errors import HyperinrError
from hyperinr.io.images.reading import read_picture
from hyperinr.registry import register


@register("folder")
class Folder(Source):
    """Any folder of images. Subfolders or a table give splits and labels."""

    is_versioned = True

    path: str = Field(min_length=1)
    """The image folder, local or s3://."""
    mode: Literal["patches", "resize"] = "patches"
    """Cut the images into patches at their own resolution, or resize each one's central square."""
    patches: int = Field(16, ge=1, le=4096)
    """Patches from each image; a small image gives fewer."""
    validation_share: float = Field(0.1, gt=0, le=0.45)
    """Part of the images held out for validation, unless there is a validation subfolder."""
    test_share: float = Field(0.1, gt=0, le=0.45)
    """Part of the images held out for testing, unless there is a test subfolder."""
    splits: dict[str, Literal["train", "validation", "test", "skip", "ordinary"]] = Field(
        default_factory=dict
    )
    """What subfolders are, by their paths, where their names leave a doubt or mislead."""
    whole_images: int = Field(4, ge=0, le=1000)
    """Test images that are also kept uncut, when the rest are patches."""
    labels: str | None = Field(None, min_length=1)
    """A table of classes or attributes. By default the folder's labels.csv."""
    label_column: str | None = None
    """Heading of the table's column to use, when several could be meant."""

    def reads(self, name: str) -> bool:
        return is_image(name) or name.lower() in TABLE_NAMES

    def collect(self, scratch: Path) -> Collection:
        listing = list_images(local_folder(self.path, scratch), self.path, self.labels, own_table=True)
        if self.label_column and not listing.table:
            raise HyperinrError(NO_TABLE)
        places = read_layout(listing.images, self.splits)
        labels: Labels = {name: place.label for name, place in places.items() if place.label}
        origin = "the names of the subfolders"
        if listing.table:  # read first, so that a mistake in it costs no time
            table = read_label_table(listing.table, listing.images, self.label_column)
            places |= {name: _with_split(places[name], split) for name, split in table.splits.items()}
            if table.labels is not None:
                labels, origin = table.labels, f"the table {listing.table.name}"
        self._check_training_images(places)

        cutting = Cutting(self.size, self.patches if self.mode == "patches" else None, self.whole_images)
        files = cut_files(listing, [name for name in places if places[name].split], cutting, scratch)
        given = [str(places[cut.name].split) for cut in files.cuts]
        digests = shared_digests([cut.identity for cut in files.cuts])
        splits = assign_splits(digests, given, self.validation_share, self.test_share, self.path)
        files.skipped += [
            Skip(printable(name), "outside the split folders") for name in places if not places[name].split
        ]
        files.skipped += [
            Skip(printable(cut.name), "a copy of a held-out image")
            for cut, split in zip(files.cuts, splits, strict=True)
            if not split
        ]

        collection = files.collection(splits, [self._describe(splits)])
        attach_labels(collection, [cut.name for cut in files.cuts], labels, origin)
        if self.mode == "patches":
            collection.whole = self._whole_images(listing.root, files, digests, splits)
        return collection

    def _check_training_images(self, places: Mapping[str, Place]) -> None:
        if all(place.split != "train" for place in places.values()):
            raise HyperinrError(
                f"{self.path} has nothing to train on: its images are all held out or skipped, "
                f"as {next(iter(places))} is. Add a train folder, or set data.splits to {{FOLDER: ordinary}}."
            )

    def _describe(self, splits: list[str | None]) -> str:
        files = Counter(splits)
        made = (
            f"Each gave up to {self.patches} patches of {self.size} px at its own resolution"
            if self.mode == "patches"
            else f"The central square of each was resized to {self.size} px"
        )
        return (
            f"The images come from {len(splits) - files[None]:,} files: {files['train']:,} for training, "
            f"{files['validation']:,} for validation and {files['test']:,} for testing. {made}."
        )

    def _whole_images(
        self, root: Path, files: CutFiles, digests: list[int], splits: list[str | None]
    ) -> Iterator[tuple[str, np.ndarray]]:
        tests = {
            digest: cut.name
            for cut, digest, split in zip(files.cuts, digests, splits, strict=True)
            if split == "test"
        }
        for digest in sorted(tests)[: self.whole_images]:
            yield printable(tests[digest]), visible_pixels(read_picture(root / tests[digest]))


def _with_split(place: Place, split: str) -> Place:
    """An image is held out if either its folder or the table says so, and a skipped folder stays skipped."""
    return place._replace(split=place.split and max(split, place.split, key=SPLITS.index))
